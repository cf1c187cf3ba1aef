"""A rendered Dockerfile, with the part of the recipe that each instruction comes from."""

from dataclasses import dataclass
from typing import NamedTuple

from imgkit.base.errors import Place


class Origin(NamedTuple):
    """`number` tells apart two steps that look alike."""

    number: int
    title: str
    place: Place


class Instruction(NamedTuple):
    keyword: str
    stage: str
    origin: Origin


@dataclass(frozen=True)
class Dockerfile:
    """`input` is the hash of all that the recipe puts into it, the same for every flavour and every pin."""

    text: str
    instructions: tuple[Instruction, ...]
    input: str
