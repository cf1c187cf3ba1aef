"""What a container gets from its pod."""

import posixpath
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from imgkit.util import limits

SHARED_MEMORY, DEFAULT_SHARED_BYTES = "/dev/shm", 64 * limits.MIB


class File(NamedTuple):
    data: bytes
    mode: int = 0o644


@dataclass(frozen=True)
class Volume:
    """A volume, or one of its files or folders, at `path` in the container. A file is among `files` with no name.

    `source` is how messages name it. With `is_lacking`, the cluster puts more in it than imgkit knows of. With
    `is_shared`, another container may.
    """

    path: str
    source: str = "an emptyDir"
    name: str = ""
    sub_path: str = ""
    read_only: bool = False
    files: dict[str, File] = field(default_factory=dict)
    is_lacking: bool = False
    is_shared: bool = False

    def holds(self, path: str) -> bool:
        return is_under(path, self.path)

    def may_have(self, path: str) -> bool:
        """Whether a file or a folder may be there when the container starts."""
        own = (posixpath.join(self.path, name).rstrip("/") for name in self.files)
        return self.holds(path) and (self.is_lacking or self.is_shared or any(is_under(each, path) for each in own))


@dataclass(frozen=True, kw_only=True)
class Probe:
    """It runs `argv`, or connects to `port` and asks for `path` if it has one. `port` is text if it names no port.

    The kubelet ends the container if it has not passed after `allows` seconds, unless that is 0.
    """

    name: str
    argv: tuple[str, ...] = ()
    port: int | str = 0
    path: str = ""
    headers: tuple[tuple[str, str], ...] = ()
    is_local: bool = False
    allows: int = 0


class Lack(NamedTuple):
    """What is not in the file. `variable` is the one that it sets, or * for any, and `path` where it is mounted."""

    source: str
    variable: str = ""
    path: str = ""


@dataclass(frozen=True, kw_only=True)
class Security:
    """`groups` are those beside the user's own. With `is_arbitrary`, OpenShift has chosen the user."""

    uid: int | None = None
    gid: int | None = None
    groups: tuple[int, ...] = ()
    fs_group: int | None = None
    non_root: bool = False
    is_arbitrary: bool = False
    read_only: bool = False
    added: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()
    escalates: bool = True

    def user(self, images: str) -> str:
        """As `docker run -u` takes it. The kubelet passes on the image's user without its group."""
        name = images.partition(":")[0] if self.uid is None else str(self.uid)
        return name if self.gid is None else f"{name or 0}:{self.gid}"

    def refusal(self, images: str) -> str:
        """Why runAsNonRoot stops the kubelet, given the image's USER."""
        name = self.user(images).partition(":")[0] or "0"
        if not self.non_root or (name.isdigit() and int(name)):
            return ""
        if self.uid is not None:
            return "runAsNonRoot is set, and runAsUser is 0"
        is_named = f"the image's user is the name {name}, of which the kubelet cannot tell that it is not root"
        return f"runAsNonRoot is set, and {'the image runs as root' if name.isdigit() else is_named}"

    def lacks(self, capability: str) -> bool:
        return capability in self.dropped or ("ALL" in self.dropped and not {"ALL", capability} & set(self.added))


class Requirement(NamedTuple):
    """Of a node's label."""

    key: str
    operator: str
    values: tuple[str, ...]


class Toleration(NamedTuple):
    """What is empty matches any taint, and so does a `value` of None."""

    key: str
    value: str | None
    effect: str


@dataclass(frozen=True, kw_only=True)
class Placement:
    """A node must meet all requirements of one of the `terms`, and have what the whole pod `requests`."""

    terms: tuple[tuple[Requirement, ...], ...] = ((),)
    tolerations: tuple[Toleration, ...] = ()
    requests: dict[str, Decimal] = field(default_factory=dict)

    def values_of(self, label: str) -> list[str]:
        wanted = (each for term in self.terms for each in term if each.key == label and each.operator == "In")
        return list(dict.fromkeys(value for each in wanted for value in each.values))


@dataclass(frozen=True, kw_only=True)
class Pod:
    """One container of a pod. `links` has the variables that Services add, each with its Service's name.

    `lacking` has the sources of variables that are not in the file. With no `shared_memory`, it has the node's.
    `fault` is why the kubelet would not start it with any image. With `restarts`, it is not meant to exit.
    `secrets` are the values that it gets from Secrets. With `has_token`, its service account's is mounted.
    """

    name: str = ""
    hostname: str = ""
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    workdir: str = ""
    env: dict[str, str] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)
    lacking: tuple[Lack, ...] = ()
    security: Security = Security()
    volumes: tuple[Volume, ...] = ()
    memory: int | None = None
    shared_memory: int | None = DEFAULT_SHARED_BYTES
    ports: tuple[int, ...] = ()
    probes: tuple[Probe, ...] = ()
    has_sidecar: bool = False
    restarts: bool = False
    has_token: bool = False
    placement: Placement = Placement()
    fault: str = ""
    warnings: tuple[str, ...] = ()
    secrets: tuple[str, ...] = field(default=(), repr=False)

    def start(self, entrypoint: list[str], cmd: list[str]) -> tuple[list[str], list[str]]:
        """The entrypoint and its arguments, given the image's. A `command` drops the image's CMD too."""
        return list(self.command or entrypoint), list(self.args or (() if self.command else cmd))

    def volume_of(self, path: str) -> Volume | None:
        return max((each for each in self.volumes if each.holds(path)), key=lambda each: len(each.path), default=None)

    @property
    def lacks(self) -> tuple[Lack, ...]:
        return (*(Lack(each.source, path=each.path) for each in self.volumes if each.is_lacking), *self.lacking)


def is_under(path: str, folder: str) -> bool:
    """Or the folder itself."""
    return (path.rstrip("/") + "/").startswith(folder.rstrip("/") + "/")
