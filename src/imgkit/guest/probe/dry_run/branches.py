"""Where a job dispatches on a file's suffix or a message's kind, a copy of the process takes each way."""

from __future__ import annotations

import ast
import contextlib
import linecache
import math
import re
import sys
import time
from typing import Any, Callable, Mapping, Sequence

from ..read.data_files import MODEL_SUFFIX
from . import choices, guards, watchdog
from .placeholder import NO_SAMPLE, WORD, Undecided, is_unknown, sample_of

_SUFFIX = re.compile(rf"(?!{MODEL_SUFFIX}|\.(bin|ya?ml|toml|py|so)$)(\.[a-z0-9]{{1,7}}){{1,2}}")
_NAMES_A_SUFFIX = re.compile(r"'(\w+_)?(suffix|ext|extension)'")
_OF_A_MESSAGE = r"(job|task|msg|message|event|item|row|record|payload)\W+(get\W+)?(\w+_)?(kind|type|op|action)\b"
_SECONDS, _SECONDS_EACH = 8, 4

# A request's handler is called again instead.
are_taken = False
_taken: set[object] = set()
_spent = 0.0


def mark(body: Sequence[ast.stmt]) -> None:
    """Gives the test of each such `if` a `way`: what it asks about, whether it is the last, and its words."""
    for node, after in zip(body, [*body[1:], None]):
        if isinstance(node, ast.If) and (subject := _subject(node)) and not hasattr(node.test, "way"):
            following = node.orelse[0] if len(node.orelse) == 1 else after if guards.ends(node) else None
            is_last = not (isinstance(following, ast.If) and _subject(following))
            vars(node.test)["way"] = subject, is_last, tuple(_words(node.test))
            mark(node.orelse)


def _subject(node: ast.If) -> ast.expr | None:
    """An `if` that only filters or refuses has no way of its own."""
    test, text = node.test, ast.dump(node.test)
    if isinstance(node.body[-1], (ast.Raise, ast.Break)) or isinstance(node.body[0], ast.Continue):
        return None
    if isinstance(test, ast.Compare) and isinstance(test.ops[0], (ast.Eq, ast.In)):
        subject = test.left
    elif isinstance(test, ast.Call) and isinstance(test.func, ast.Attribute) and test.func.attr == "endswith":
        subject = test.func.value
    else:
        return None
    words = _words(test)
    if {type(each) for each in words} != {str} or re.search(r"Await\(|NamedExpr\(|Yield", text):
        return None
    dot = "." * bool(_NAMES_A_SUFFIX.search(text))
    is_of_a_file = all(_SUFFIX.fullmatch(each) or _SUFFIX.fullmatch(dot + each) for each in words)
    names = " ".join(re.findall(r"'(\w+)'", ast.dump(subject)))
    return subject if is_of_a_file or re.search(_OF_A_MESSAGE, names) else None


def _words(test: ast.expr) -> list[Any]:
    others = getattr(test, "comparators", getattr(test, "args", []))[:1]
    return [getattr(each, "value", None) for other in others for each in getattr(other, "elts", [other])]


def is_taken(test: Callable[[], bool], subject: Callable[[], Any], is_last: bool, words: tuple[str, ...]) -> bool:
    """The process itself takes no way that it cannot be sure of."""
    with contextlib.suppress(Undecided):
        return test()
    if _is_written(value := subject()):
        return bool(sample_of(value).endswith(words))
    place = sys._getframe(1).f_code, sys._getframe(1).f_lasti
    if not are_taken:
        raise Undecided
    if _in_a_copy((place, True), repr(words[0])):
        return True
    if is_last and not _in_a_copy((place, False), "other input"):
        raise Undecided
    return False


def key_in(table: Any, key: Any) -> Any:
    """For a table of functions."""
    if not (is_unknown(key) and type(table) is dict and table and _has_functions(table)):
        return key
    if _is_written(key):
        return sample_of(key)
    frame = sys._getframe(2)
    is_of_a_message = re.search(_OF_A_MESSAGE, linecache.getline(frame.f_code.co_filename, frame.f_lineno))
    ways = (each for each in table if type(each) is str and (is_of_a_message or _SUFFIX.fullmatch(each)))
    return next((each for each in ways if are_taken and _in_a_copy(id(table[each]), repr(each))), key)


def _has_functions(table: Mapping[Any, Any]) -> bool:
    return all(callable(each) and not is_unknown(each) for each in table.values())


def _is_written(value: Any) -> bool:
    """Whether the application has chosen the suffix, or has it as a default."""
    sample = sample_of(value) if is_unknown(value) else NO_SAMPLE
    return type(sample) is str and bool(re.fullmatch(rf"(?!/tmp/{WORD}/).*{WORD}.*\.\w+|\.\w+|[a-z]{{2,7}}", sample))


def _in_a_copy(way: object, words: str) -> bool:
    """Returns True in the copy and, once that has ended, False."""
    global _spent
    if way in _taken or _spent > _SECONDS:
        return False
    _taken.add(way)
    began = time.monotonic()
    if watchdog.fork(_SECONDS_EACH) is None:
        _spent, choices.way = math.inf, words
        return True
    _spent += time.monotonic() - began
    return False
