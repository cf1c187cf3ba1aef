"""The request and the events of every builder. An instruction is identified by its index in the Dockerfile."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from imgkit.config.context_snapshot import Snapshot
from imgkit.engine.dockerfile import Dockerfile
from imgkit.engine.image import Image
from imgkit.registry.auth import Login
from imgkit.registry.reference import Reference


@dataclass(frozen=True)
class Cache:
    """A target's layer cache in a registry. `writes` has the type and the attributes of BuildKit's exporter."""

    place: Reference
    login: Login | None
    reads: tuple[Reference, ...] = ()
    writes: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class BuildRequest:
    """`bases` has the engine's image for each one that the Dockerfile names, and `files` is the context.

    `stage` is the one to build in place of the last. Without `keeps_image`, a build only writes its cache.
    The layers of an image that `is_repacked` afterwards need no compression.
    """

    dockerfile: Dockerfile
    arch: str
    bases: Mapping[str, Image] = field(default_factory=dict)
    arguments: Mapping[str, str] = field(default_factory=dict)
    secrets: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    network: str | None = None
    no_cache: bool = False
    files: Snapshot | None = field(default=None, repr=False)
    cache: Cache | None = None
    stage: str = ""
    keeps_image: bool = True
    is_repacked: bool = False


class Started(NamedTuple):
    instruction: int


class Printed(NamedTuple):
    """Whole lines. `instruction` is None for what the builder says itself."""

    instruction: int | None
    text: str


class Noted(NamedTuple):
    """Something that the user should know, and that stops nothing."""

    text: str


class Finished(NamedTuple):
    instruction: int
    cached: bool


class Failed(NamedTuple):
    instruction: int | None
    message: str


class Built(NamedTuple):
    image: str


Event = Started | Printed | Noted | Finished | Failed | Built
