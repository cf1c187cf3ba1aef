"""Image references: registry, repository, tag and digest."""

import ipaddress
import os
import re
from typing import Annotated, NamedTuple

from imgkit.config.decoding import Pattern
from imgkit.util.credentials import Redactor
from imgkit.util.errors import UsageError

HUB = "docker.io"
TAG = r"\w[\w.-]{0,127}"
_PART = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_HOST = r"(?:localhost|[\w-]+(?:\.[\w-]+)+|[a-z0-9-]*[A-Z][\w-]*|\[[\da-f:]+\])(?::\d+)?|[\w-]+:\d+"
_REFERENCE = re.compile(rf"(?:({_HOST})/)?({_PART}(?:/{_PART})*)(?::({TAG}))?(?:@(sha256:[0-9a-f]{{64}}))?", re.ASCII)
# A reference in a YAML file.
ImageName = Annotated[
    str, Pattern(_REFERENCE.pattern, "an image reference such as registry/name:tag, with the name in lower case")
]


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
        host, path, tag, digest = found.groups()
        registry = HUB if host in (None, "index.docker.io") else host
        return cls(registry, path if registry != HUB or "/" in path else "library/" + path, tag, digest)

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
