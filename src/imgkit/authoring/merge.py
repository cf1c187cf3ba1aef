"""Moves a diff's hunks onto a file that has changed since.

A diff does not hold the file that it was made from, but each hunk holds its part of it. So a stale hunk is merged three
ways: its old lines, its new lines, and the place in today's file that is most like the old ones.
"""

import contextlib
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from imgkit.authoring import git
from imgkit.guest.tools.hunks import Hunk, StaleError, apply_hunks

CONFLICT = re.compile(rf"^(?:<{{7}} {git.SIDES[0]}|>{{7}} {git.SIDES[2]})$", re.MULTILINE)
# A place is taken only if it has this share of the hunk's text, and no other place has nearly as much.
_ENOUGH, _RIVAL = 0.5, 0.9
_CANDIDATES, _SLACK = 12, 40


class _Place(NamedTuple):
    share: float
    start: int
    end: int


def merged(hunks: Sequence[Hunk], text: str) -> str:
    """`text` with each hunk's change, or with conflict markers where that cannot be told."""
    for hunk in hunks:
        # The hunks above are in the text by now, so the new side's line number is the nearer one.
        text = _with_hunk(hunk._replace(old_start=hunk.new_start) if hunk.old_start > 1 else hunk, text)
    return text


def _with_hunk(hunk: Hunk, text: str) -> str:
    with contextlib.suppress(StaleError):
        return apply_hunks([hunk], text, "")[0]
    with contextlib.suppress(StaleError):
        apply_hunks([hunk.reverse()], text, "")
        return text
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)
    old, new = "".join(hunk.old()), "".join(hunk.reverse().old())
    best, *others = _places(hunk.old(), lines) or [_Place(0, *[min(hunk.old_start, len(lines))] * 2)]
    rivals = (each for each in others if each.start >= best.end or each.end <= best.start)
    there = "".join(lines[best.start : best.end])
    if best.share >= _ENOUGH and all(each.share < best.share * _RIVAL for each in rivals):
        middle = git.merge(there, old, new)
    else:
        middle = _conflict(there, old, new)
    return "".join([*lines[: best.start], middle, *lines[best.end :]])


def _conflict(*texts: str) -> str:
    upstream, before, patched = (text if text.endswith("\n") or not text else text + "\n" for text in texts)
    return (
        f"<<<<<<< {git.SIDES[0]}\n{upstream}||||||| {git.SIDES[1]}\n{before}=======\n{patched}>>>>>>> {git.SIDES[2]}\n"
    )


def _places(old: list[str], lines: list[str]) -> list[_Place]:
    """The likeliest first. Spacing does not count, so that text which was indented again is found, and conflicts."""
    wanted, have = [line.strip() for line in old], [line.strip() for line in lines]
    where = defaultdict(list)
    for number, line in enumerate(have):
        where[line].append(number)
    votes: Counter[int] = Counter()
    for offset, line in enumerate(wanted):
        for number in where[line] if line else ():
            votes[number - offset] += len(line) // len(where[line]) + 1
    return sorted({_aligned(wanted, have, start) for start, _ in votes.most_common(_CANDIDATES)}, reverse=True)


def _aligned(wanted: list[str], have: list[str], start: int) -> _Place:
    """The lines around `start` that match, in the narrowest window in which as much does."""
    found = []
    for slack in (0, _SLACK // 8, _SLACK):
        low = max(start - slack, 0)
        matcher = SequenceMatcher(None, wanted, have[low : start + len(wanted) + slack], autojunk=False)
        blocks = [block for block in matcher.get_matching_blocks() if any(wanted[block.a : block.a + block.size])]
        if blocks:
            first, last = blocks[0], blocks[-1]
            matched = sum(len(line) for block in blocks for line in wanted[block.a : block.a + block.size])
            # Context that was rewritten at either end takes as many lines as it had.
            span = max(low + first.b - first.a, 0), min(low + last.b + len(wanted) - last.a, len(have))
            found.append(_Place(matched / sum(map(len, wanted)), *span))
    return max(found, key=lambda place: place.share)
