"""Image references: registry, repository, tag and digest."""

import ipaddress
import os
import re
from typing import NamedTuple

from imgkit.base.credentials import Redactor
from imgkit.base.errors import UsageError

HUB = "docker.io"
TAG = r"\w[\w.-]{0,127}"
_PART = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_REFERENCE = re.compile(
    r"(?:(?P<registry>localhost(?::\d+)?|[\w-]+(?:\.[\w-]+)+(?::\d+)?|[\w-]+:\d+|\[[\da-f:]+\](?::\d+)?)/)?"
    rf"(?P<path>{_PART}(?:/{_PART})*)(?::(?P<tag>{TAG}))?(?:@(?P<digest>sha256:[0-9a-f]{{64}}))?",
    re.ASCII,
)


class Reference(NamedTuple):
    registry: str
    path: str
    tag: str | None = None
    digest: str | None = None

    @classmethod
    def parse(cls, text: str) -> "Reference":
        if not (found := _REFERENCE.fullmatch(text)):
            raise UsageError(
                f"'{Redactor()(text)}' is not an image reference",
                advice="Write it like registry.example.com/team/name:tag, with the name in lower case.",
            )
        registry = HUB if found["registry"] in (None, "index.docker.io") else found["registry"]
        path = found["path"] if registry != HUB or "/" in found["path"] else "library/" + found["path"]
        return cls(registry, path, found["tag"], found["digest"])

    @property
    def repository(self) -> str:
        return self.path.removeprefix("library/") if self.registry == HUB else f"{self.registry}/{self.path}"

    @property
    def is_own(self) -> bool:
        """A default tag or an image ID, which no registry is ever asked for."""
        is_id = re.fullmatch(r"library/(sha256|[0-9a-f]{12,64})", self.path)
        return self.registry == HUB and (self.path.startswith("imgkit/") or bool(is_id))

    @property
    def has_host(self) -> bool:
        return self.registry != HUB

    @property
    def version(self) -> str:
        """What to ask a registry for."""
        return self.digest or self.tag or "latest"

    def tagged(self, tag: str) -> "Reference":
        return Reference(self.registry, self.path, tag)

    def at(self, digest: str) -> "Reference":
        return Reference(self.registry, self.path, None, digest)

    def __str__(self) -> str:
        return self.repository + (f":{self.tag}" if self.tag else "") + (f"@{self.digest}" if self.digest else "")


def is_loopback(registry: str) -> bool:
    host = re.sub(r":\d+$", "", registry).strip("[]")
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def allows_http(registry: str) -> bool:
    """As for Docker, plain HTTP is for this host and for registries that the user lists."""
    return is_loopback(registry) or registry in os.environ.get("IMGKIT_INSECURE_REGISTRIES", "").split(",")
