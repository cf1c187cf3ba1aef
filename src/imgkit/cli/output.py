"""Text for people. What an image printed is never allowed to steer the terminal."""

import os
import re
import sys
import unicodedata
from collections.abc import Iterable, Sequence

import typer

from imgkit.util import serialization
from imgkit.util.text import escaped

_CONTROL = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_COLOURS = {
    "green": ("passed", "applied", "ok", "verified", "published", "written", "loads", "fits", "ran"),
    "red": ("failed", "fault", "error", "stale", "missing", "orphaned", "downgraded", "will-not-run"),
    "yellow": ("skipped", "warning", "rebuild", "removed", "unknown", "incomplete"),
}


def clean(text: str) -> str:
    return _CONTROL.sub("", text)


def say(text: str = "") -> None:
    print(clean(text))


def tell(text: str) -> None:
    """Progress and notices, which go to stderr."""
    sys.stdout.flush()
    print(clean(text), file=sys.stderr, flush=True)


def complain(text: str) -> None:
    tell(f"imgkit: {text}")


def print_json(value: object) -> None:
    sys.stdout.write(serialization.dumps(value))


def table(rows: Iterable[Sequence[str]], indent: str = "") -> None:
    """Columns that line up. Only the last may have further lines, which stand under it. It is never cut."""
    cells = [[*map(escaped, first), clean(last)] for *first, last in rows]
    widths = [max(map(_width, column)) for column in zip(*(row[:-1] for row in cells), strict=True)]
    widths = [min(width, 60) for width in widths]
    for *first, last in cells:
        start = "".join(
            _painted(cell) + " " * max(width - _width(cell) + 2, 2) for cell, width in zip(first, widths, strict=True)
        )
        below = "\n" + indent + " " * sum(width + 2 for width in widths)
        print((indent + start + _painted(last).replace("\n", below)).rstrip())


def _width(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in text)


def _painted(word: str) -> str:
    colour = next((name for name, words in _COLOURS.items() if word in words), None)
    return typer.style(word, fg=colour) if colour and sys.stdout.isatty() and not os.environ.get("NO_COLOR") else word


def finish(codes: Iterable[int]) -> None:
    """Exit with the highest of several targets' codes."""
    if code := max(codes, default=0):
        raise typer.Exit(code)
