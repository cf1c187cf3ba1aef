"""Where each hunk of a diff fits in a file, and why one does not."""

from __future__ import annotations

import bisect
import heapq
import re
from collections import Counter
from itertools import islice
from typing import Iterator, NamedTuple

from ..support import StepError
from .text import line_ending, numbered

_VOTES = 20  # how many occurrences of a line say where a stale hunk belongs
_SHOWN = 12


class Hunk(NamedTuple):
    """Each line is a sign and its text, which ends in a newline unless the file's last line has none."""

    old_start: int
    new_start: int
    lines: list[tuple[str, str]]

    def reverse(self) -> Hunk:
        flipped = [({"+": "-", "-": "+"}.get(sign, sign), text) for sign, text in self.lines]
        return Hunk(self.new_start, self.old_start, flipped)

    def old(self) -> list[str]:
        return [line for sign, line in self.lines if sign != "+"]


class StaleError(StepError):
    """`reasons` has each hunk that does not fit, by its number."""

    def __init__(self, reasons: dict[int, str]) -> None:
        super().__init__("\n".join(reasons.values()))
        self.numbers = list(reasons)


class _File:
    """Lines are indexed without their spacing, so that a hunk's place is also found in re-indented text."""

    def __init__(self, lines: list[str]) -> None:
        self.lines = [line[:-2] + "\n" if line.endswith("\r\n") else line for line in lines]
        self.places: dict[str, list[int]] = {}
        for number, line in enumerate(self.lines):
            self.places.setdefault(line.strip(), []).append(number)

    def find(self, hunk: Hunk, low: int, near: int) -> int | None:
        """The start, from `low` on, that is nearest to `near` and where every line matches."""
        old = hunk.old()
        last = len(self.lines) - len(old)
        # Like git: a hunk from the first line stays there, and one with no context below ends the file.
        if hunk.lines[-1][0] != " ":
            starts = iter([last] if hunk.old_start > 1 or last == 0 else [])
        elif hunk.old_start <= 1:
            starts = iter([0])
        else:
            rarest = min(range(len(old)), key=lambda at: len(self.places.get(old[at].strip(), ())))
            starts = self._starts(old[rarest], rarest, near)
        return next((start for start in starts if start >= low and self.lines[start : start + len(old)] == old), None)

    def _starts(self, line: str, offset: int, near: int) -> Iterator[int]:
        """Where a hunk would start that has `line` at `offset`, nearest first, and of two as near the later."""
        places = self.places.get(line.strip(), [])
        middle = bisect.bisect_left(places, near + offset)
        below = (places[at] - offset for at in range(middle, len(places)))
        above = (places[at] - offset for at in range(middle - 1, -1, -1))
        return heapq.merge(below, above, key=lambda start: abs(start - near))

    def explain(self, hunk: Hunk, near: int) -> str:
        bare = "" if any(sign == " " for sign, _ in hunk.lines) else "It has no context lines; use -U3. "
        made = None if bare else self.find(hunk.reverse(), 0, near)
        if made is not None:
            return f"Its change is there already, at line {made + 1}."
        old = hunk.old()
        votes = Counter(
            start
            for offset, line in enumerate(old)
            if line.strip()
            for start in islice(self._starts(line, offset, near), _VOTES)
        )
        start = max(votes, key=lambda start: (votes[start], -abs(start - near)), default=near)
        start = max(0, min(start, len(self.lines) - 1))
        there = self.lines[start : start + len(old)]
        differs = next((at for at, line in enumerate(old) if there[at : at + 1] != [line]), None)
        skipped = max(0, (differs or 0) - _SHOWN // 2)
        shown = numbered(there[skipped : skipped + _SHOWN], start + skipped + 1)
        if differs is None:
            return f"{bare}Its lines are there, but not in the place that it must have:\n{shown}"
        wanted = old[differs][:-1] if old[differs].endswith("\n") else old[differs] + " (and no newline)"
        return f"{bare}It expects {wanted[:200]!r} at line {start + differs + 1}. The closest text is:\n{shown}"


def apply_hunks(hunks: list[Hunk], text: str, name: str) -> tuple[str, int]:
    """The new text, and how many lines the hunks had to move. The error shows every hunk that does not fit."""
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)
    file, ending = _File(lines), line_ending(text)
    result: list[str] = []
    faults = {}
    done = moved = shift = 0
    for number, hunk in enumerate(hunks, 1):
        expected = max(hunk.old_start - 1, 0)
        start = file.find(hunk, done, expected + shift)
        if start is None:
            why = file.explain(hunk, expected + shift)
            faults[number] = f"hunk {number} does not fit {name} near line {hunk.old_start}. {why}"
            continue
        moved += abs(start - expected)
        shift = start - expected
        result += lines[done:start]
        done = start
        for sign, line in hunk.lines:
            if sign == "+":
                result.append(line.replace("\n", ending))
            else:
                result += lines[done : done + 1] if sign == " " else []
                done += 1
    if faults:
        raise StaleError(faults)
    return "".join(result + lines[done:]), moved
