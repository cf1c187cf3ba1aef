"""A user's Dockerfile as part of the rendered one. Only its images, stage names and arguments are written anew."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from imgkit.recipe.dockerfile.parser import Block, Flag, Statement
from imgkit.recipe.dockerfile.stages import OwnDockerfile
from imgkit.recipe.model import Point
from imgkit.recipe.pins import Pins
from imgkit.steps.quoting import literal
from imgkit.util.errors import Place


class Piece(NamedTuple):
    """One instruction. The first of its `lines` starts with its keyword, in capitals."""

    stage: str
    title: str
    place: Place
    point: Point | None
    above: tuple[str, ...]
    lines: tuple[str, ...]


def pieces(own: OwnDockerfile, pins: Pins) -> Iterator[Piece]:
    for block in (Block("", own.parsed.head), *own.blocks):
        for count, each in enumerate(block.statements):
            text = _rewritten(own, pins, block, each)
            first = re.sub(r"^\s*\w+\s?", f"{each.keyword} ", each.lines[0], count=1)
            lines = (text,) if text else (first, *each.lines[1:])
            source = f"--from={each.flag('from')} " if each.flag("from") else ""
            about = (own.start_of(block) if each.keyword == "FROM" else "") or source + each.rest
            point = Point(block.name, count) if block.name and count else None
            yield Piece(block.name, _title(each, about), each.place, point, each.above, (*lines, *each.heredocs))


def _title(statement: Statement, about: str) -> str:
    first = next((line for line in statement.heredocs[:-1] if line.strip() and not line.startswith("#")), "")
    words = f"{statement.keyword} {about} {first}".split()
    title = "".join(char for char in " ".join(words) if char.isprintable())
    return f"{title[:61]}..." if len(title) > 64 else title


def _rewritten(own: OwnDockerfile, pins: Pins, block: Block, each: Statement) -> str:
    """Empty for one that stays as it was written."""
    if each.keyword == "FROM":
        start = own.start_of(block)
        return " ".join(["FROM", *map(str, each.flags), pins.base(start) if start else each.words[0], "AS", block.name])
    if each.keyword == "ARG" and any(name in own.args for name, _ in each.assignments):
        names = (name for name, _ in each.assignments)
        given = (
            f"{name}={literal(own.args[name])}" if name in own.args else word
            for name, word in zip(names, each.words, strict=True)
        )
        return " ".join(["ARG", *given])
    flags = [_pinned(own, pins, flag) for flag in each.flags]
    names_an_image = any(own.source_of(name) in own.images for name in each.froms)
    return " ".join([each.keyword, *map(str, flags), each.rest]) if names_an_image or flags != list(each.flags) else ""


def _pinned(own: OwnDockerfile, pins: Pins, flag: Flag) -> Flag:
    """A stage's number becomes its name, since stages that are not built are left out."""
    if flag.name == "from":
        return Flag(flag.name, pins.base(own.source_of(flag.value.strip("\"'"))))
    if flag.name == "mount" and (name := flag.options.get("from")):
        return Flag(
            flag.name,
            re.sub(rf"(?i)\bfrom=[\"']?{re.escape(name)}[\"']?", f"from={pins.base(own.source_of(name))}", flag.value),
        )
    return flag
