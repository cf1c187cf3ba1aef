"""A word of a Dockerfile as the builder reads it: without its quotes, and with its variables replaced."""

import fnmatch
import re
from collections.abc import Callable

_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(\}|:?[-+?]|##?|%%?|//?))")


def expand(word: str, value_of: Callable[[str], str | None]) -> str:
    """`value_of` gives None for a variable that is not set."""
    return _read(word, 0, "", value_of)[0]


def _read(word: str, at: int, until: str, value_of: Callable[[str], str | None]) -> tuple[str, int]:
    text, quote = "", ""
    while at < len(word) and (quote or word[at] not in until):
        char = word[at]
        if quote != "'" and (found := _VARIABLE.match(word, at)):
            value, at = _variable(word, found, value_of)
            text += value
            continue
        if char == quote or (char in "'\"" and not quote):
            quote = "" if quote else char
        elif char == "\\" and (not quote or (quote == '"' and word[at + 1 : at + 2] in '"$\\')):
            at += 1
            text += word[at : at + 1]
        else:
            text += char
        at += 1
    return text, at + 1


def _variable(word: str, found: re.Match[str], value_of: Callable[[str], str | None]) -> tuple[str, int]:
    given, operator = value_of(found[1] or found[2]), found[3] or "}"
    value = given or ""
    if operator == "}":
        return value, found.end()
    operand, end = _read(word, found.end(), "/}" if "/" in operator else "}", value_of)
    is_set = bool(given) if ":" in operator else given is not None
    if operator[-1] in "-?":
        return (value if is_set or operator[-1] == "?" else operand), end
    if operator[-1] == "+":
        return (operand if is_set else ""), end
    if operator[0] == "/":
        new, end = _read(word, end, "}", value_of) if word[end - 1 : end] == "/" else ("", end)
        old = re.escape(operand).replace(r"\*", ".*").replace(r"\?", ".")
        return re.sub(old, lambda _: new, value, count=2 - len(operator)), end
    sizes = sorted(range(len(value) + 1), reverse=len(operator) == 2)
    if operator[0] == "#":
        return next((value[size:] for size in sizes if fnmatch.fnmatchcase(value[:size], operand)), value), end
    cuts = (len(value) - size for size in sizes)
    return next((value[:cut] for cut in cuts if fnmatch.fnmatchcase(value[cut:], operand)), value), end
