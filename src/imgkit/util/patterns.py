"""Searches with a user's regular expression, for a limited time. `re` has no timeout, so `regex` runs it."""

import re
from typing import TYPE_CHECKING

from imgkit.util.errors import CheckError

if TYPE_CHECKING:
    import regex

# Users write the syntax of `re`. There {e} and [:alpha:] are plain text, where `regex` sees fuzzy matching and a class.
_TOKEN = re.compile(r"\\N\{[^}]*\}|\\.|\{(?:\d+|\d*,\d*)\}|(\{|(?<=\[):)", re.DOTALL)


class SlowPatternError(CheckError):
    """A regular expression did not end in time."""


def search(pattern: str, text: str, seconds: float) -> "regex.Match[str] | None":
    """As `re.search` with MULTILINE, while other threads go on. Raises SlowPatternError after `seconds`."""
    import regex  # 11 ms, and every command that loads a recipe imports this module

    escaped = _TOKEN.sub(lambda token: "\\" + token[1] if token[1] else token[0], pattern)
    try:
        return regex.search(escaped, text, regex.MULTILINE, timeout=min(max(seconds, 0.001), 1e6), concurrent=True)
    except TimeoutError:
        advice = "Simplify it: a repeat of parts that overlap, as in (a|aa)+, can take without end."
        raise SlowPatternError(f"the search for {pattern!r} timed out", advice=advice) from None
