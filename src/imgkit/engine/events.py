"""What every builder is asked for, and what it tells. Instructions are known by their place in the Dockerfile."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from imgkit.engine.dockerfile import Dockerfile

_VERTEX = re.compile(r"\[(?:\w+/\S+ )?(?:([a-z][\w.-]*) )? *(\d{1,6})/(\d{1,6})\] ")


@dataclass(frozen=True)
class BuildRequest:
    dockerfile: Dockerfile
    arch: str
    arguments: Mapping[str, str] = field(default_factory=dict)
    secrets: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    network: str | None = None
    no_cache: bool = False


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


def instruction_of(vertex: str, dockerfile: Dockerfile) -> int | None:
    """Which instruction BuildKit means by a name like `[build 3/7] RUN ...`."""
    if not (found := _VERTEX.match(vertex)):
        return None
    stage = found[1] or dockerfile.instructions[-1].stage
    numbered = [
        index
        for index, each in enumerate(dockerfile.instructions)
        if each.stage == stage and each.keyword in ("FROM", "RUN", "COPY", "WORKDIR")
    ]
    # Counted from the end, since FROM has a number only where it names an image.
    from_end = int(found[3]) - int(found[2])
    return numbered[-1 - from_end] if 0 <= from_end < len(numbered) else None
