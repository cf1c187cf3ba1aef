"""An image in an engine."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from imgkit.registry.identity import Identity
from imgkit.registry.reference import Reference

_MORE = {
    "ExposedPorts": "ports",
    "Volumes": "volumes",
    "StopSignal": "stop signal",
    "StopTimeout": "stop timeout",
    "Healthcheck": "healthcheck",
    "Shell": "shell",
    "OnBuild": "onbuild",
}


@dataclass(frozen=True)
class Image:
    """`id` is what this engine calls it. `digests` name it in the repositories that it was pulled from or pushed to.

    `more` has its other settings, as the config has them.
    """

    id: str
    identity: Identity
    arch: str
    user: str
    labels: dict[str, str]
    env: dict[str, str]
    entrypoint: list[str]
    cmd: list[str]
    workdir: str
    more: dict[str, Any]
    layers: list[str]
    size: int
    tags: list[str]
    digests: list[str]

    @classmethod
    def inspected(cls, facts: Mapping[str, Any]) -> "Image":
        """From the engine's description, with the ID taken for the config's digest."""
        own, config = "sha256:" + facts["Id"].removeprefix("sha256:"), facts.get("Config") or {}
        return cls(
            id=own,
            identity=Identity(config=own),
            arch=facts["Architecture"],
            layers=facts["RootFS"].get("Layers") or [],
            size=facts["Size"],
            tags=facts.get("RepoTags") or [],
            digests=facts.get("RepoDigests") or [],
            **settings_in(config),
        )

    @property
    def triggers(self) -> tuple[str, ...]:
        return tuple(self.more.get("onbuild", ()))

    @property
    def ports(self) -> tuple[str, ...]:
        return tuple(self.more.get("ports", ()))

    @property
    def health_test(self) -> tuple[str, ...]:
        return tuple(self.more.get("healthcheck", {}).get("Test") or ())

    @property
    def runs_as_root(self) -> bool:
        return self.user.partition(":")[0] in ("", "0", "root")

    def digest_in(self, reference: Reference) -> str | None:
        """Its digest in that repository, if it was ever pulled from it or pushed to it."""
        known = (Reference.parse(text) for text in self.digests)
        return next((each.digest for each in known if each.repository == reference.repository), None)

    def may_be_in(self, reference: Reference) -> bool:
        """Whether to ask that registry. Docker Hub is not told of a name like team/app that is only local."""
        return not reference.is_own and (reference.has_host or bool(self.digest_in(reference)))


def settings_in(config: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of an Image that say how its containers run."""
    return {
        "user": config.get("User") or "",
        "labels": config.get("Labels") or {},
        "env": dict(pair.partition("=")[::2] for pair in config.get("Env") or ()),
        "entrypoint": config.get("Entrypoint") or [],
        "cmd": config.get("Cmd") or [],
        "workdir": config.get("WorkingDir") or "/",
        "more": {name: config[key] for key, name in _MORE.items() if config.get(key)},
    }
