"""What every builder is asked for, and what it tells. Instructions are known by their place in the Dockerfile."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from imgkit.config.snapshot import Snapshot
from imgkit.engine.dockerfile import Dockerfile
from imgkit.engine.image import Image


@dataclass(frozen=True)
class BuildRequest:
    """`bases` has the engine's image for each one that the Dockerfile names, and `files` is the context."""

    dockerfile: Dockerfile
    arch: str
    bases: Mapping[str, Image] = field(default_factory=dict)
    arguments: Mapping[str, str] = field(default_factory=dict)
    secrets: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    network: str | None = None
    no_cache: bool = False
    files: Snapshot | None = field(default=None, repr=False)


class Started(NamedTuple):
    instruction: int


class Printed(NamedTuple):
    """Whole lines. `instruction` is None for what the builder says itself."""

    instruction: int | None
    text: str


class Finished(NamedTuple):
    instruction: int
    cached: bool


class Failed(NamedTuple):
    instruction: int | None
    message: str


class Built(NamedTuple):
    image: str


Event = Started | Printed | Finished | Failed | Built
