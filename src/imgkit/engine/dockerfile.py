"""A rendered Dockerfile, with the part of the recipe that each instruction comes from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from imgkit.util.errors import Place

# The instructions that can add a layer.
LAYERED = ("RUN", "COPY", "ADD", "WORKDIR")


class Origin(NamedTuple):
    """`number` tells apart two steps that look alike.

    `point` is set where a build can stop before it: its stage, and how many steps or statements lie above it there.
    """

    number: int
    title: str
    place: Place
    point: tuple[str, int] | None = None


class Instruction(NamedTuple):
    """`line` is where it starts in the text, counted from 1."""

    keyword: str
    stage: str
    origin: Origin
    line: int


@dataclass(frozen=True)
class Dockerfile:
    """`input` is the hash of all that the recipe puts into it, the same for every flavour and every pin.

    `triggers` has, for a stage, how many instructions that can add a layer its parent's ONBUILD lines run first.
    `tools` are the modules of imgkit's own that it carries.
    """

    text: str
    instructions: tuple[Instruction, ...]
    input: str
    triggers: Mapping[str, int] = field(default_factory=dict)
    tools: frozenset[str] = frozenset()

    @property
    def numbers(self) -> dict[Origin, int]:
        """What a build's progress calls each part of the recipe."""
        origins = dict.fromkeys(each.origin for each in self.instructions)
        return {origin: number for number, origin in enumerate(origins, 1)}
