"""Where a job dispatches on a file's suffix, a message's kind or a step's name, a forked copy takes each way."""

from __future__ import annotations

import ast
import contextlib
import inspect
import linecache
import math
import re
import sys
import time
from typing import Any, Callable, Iterable, Sequence

from ..read.data_files import MODEL_SUFFIX
from . import choices, guards, own_code, placeholder, runtime, watchdog
from .placeholder import NO_SAMPLE, WORD, Undecided, is_unknown, sample_of
from .syntax import can_be_later, expression, texts_in

_SUFFIX = re.compile(rf"(?!{MODEL_SUFFIX}|\.(bin|ya?ml|toml|py|so)$)(\.[a-z0-9]{{1,7}}){{1,2}}")
_NAMES_A_SUFFIX = re.compile(r"'(\w+_)?(suffix|ext|extension)'")
_OF_A_MESSAGE = re.compile(
    r"(job|task|msg|message|event|item|row|record|payload)\W+(get\W+)?(\w+_)?(kind|type|op|action)\b"
)
_OF_STEPS = re.compile(r"(?i)(step|stage|transform)s?(_\w+)?(\[|\.get\()")
_ACCEPTS = re.compile(r"accepts|supports|handles|can_(read|handle|parse|load)")
_SECONDS, _SECONDS_EACH = 8, 4

# A request's handler is called again instead.
are_taken = False
_taken: set[object] = set()
_spent = 0.0


def mark(body: Sequence[ast.stmt]) -> None:
    """Gives the test of each such `if` a `way`: what it asks about, its words, and whether it is the last.

    The subject of each such `match` gets `ways`, a word for each case.
    """
    for node, after in zip(body, [*body[1:], None]):
        if isinstance(node, ast.If) and (parts := _parts(node)) and not hasattr(node.test, "way"):
            following = node.orelse[0] if len(node.orelse) == 1 else after if guards.ends(node) else None
            is_one_of_several = not texts_in(parts[1]) or (isinstance(following, ast.If) and _parts(following))
            vars(node.test)["way"] = *parts, not is_one_of_several
            mark(node.orelse)
        patterns = [each.pattern for each in getattr(node, "cases", ())]
        words = [word for each in patterns for word in re.findall(r"Constant\(value='([^']*)", ast.dump(each))[:1]]
        if words and _dispatches(subject := vars(node)["subject"], words):
            vars(subject)["ways"] = tuple(words)


def _parts(node: ast.If) -> tuple[ast.expr, ast.expr] | None:
    """An `if` that only filters or refuses has no way of its own."""
    test = node.test
    if isinstance(node.body[-1], (ast.Raise, ast.Break)) or isinstance(node.body[0], ast.Continue):
        return None
    if isinstance(test, ast.Compare) and isinstance(test.ops[0], (ast.Eq, ast.In)):
        subject, other = test.left, test.comparators[0]
    elif isinstance(test, ast.Call) and getattr(test.func, "attr", "") == "endswith" and test.args:
        subject, other = vars(test.func)["value"], test.args[0]
    elif name := _asked_to_accept(test):
        return expression("None", test), expression(f"getattr({name}, '__name__', type({name}).__name__)", test)
    else:
        return None
    # As where each of several readers lists its own suffixes.
    is_listed = isinstance(other, ast.Attribute) and _NAMES_A_SUFFIX.search(ast.dump(subject))
    is_found = is_listed and isinstance(node.body[0], ast.Return) and bool(re.match(r"Name\(|Call\(", _returned(node)))
    return (subject, other) if is_found or _dispatches(subject, texts_in(other)) else None


def _asked_to_accept(test: ast.expr) -> str:
    """The name of the reader in `reader.accepts(path)`."""
    if not isinstance(test, ast.Call) or not test.args or texts_in(test.args[0]):
        return ""
    return getattr(vars(test.func)["value"], "id", "") if _ACCEPTS.fullmatch(getattr(test.func, "attr", "")) else ""


def _returned(node: ast.If) -> str:
    value = getattr(node.body[0], "value", None)
    return ast.dump(value) if value else ""


def _dispatches(subject: ast.expr, words: list[str]) -> bool:
    text = ast.dump(subject)
    if not words or not can_be_later(subject):
        return False
    dot = "." * bool(_NAMES_A_SUFFIX.search(text))
    is_of_a_file = all(_SUFFIX.fullmatch(each) or _SUFFIX.fullmatch(dot + each) for each in words)
    return is_of_a_file or bool(_OF_A_MESSAGE.search(" ".join(re.findall(r"'(\w+)'", text))))


def is_taken(test: Callable[[], bool], subject: Callable[[], Any], other: Callable[[], Any], is_last: bool) -> bool:
    """The process itself takes no way that it cannot be sure of."""
    with contextlib.suppress(Undecided):
        return test()
    words = (value,) if type(value := other()) is str else tuple(sorted(value))
    if _is_written(value := subject()):
        return bool(sample_of(value).endswith(words))
    if not are_taken or any(word.startswith(".") and not _SUFFIX.fullmatch(word) for word in words):
        raise Undecided
    place = sys._getframe(1).f_code, sys._getframe(1).f_lasti
    if _in_a_copy((place, words), repr(words[0])):
        return True
    if is_last and not _in_a_copy(place, "other input"):
        raise Undecided
    return False


def case_of(subject: Any, words: Sequence[str]) -> Any:
    """For a `match`."""
    if not is_unknown(subject):
        return subject
    return sample_of(subject) if _is_written(subject) else _each_of(words, sys._getframe(1).f_code, subject)


def key_in(table: Any, key: Any) -> Any:
    """A job takes each way in a table of functions, where the input's choices have not settled the key.

    A step that settings choose may want an optional package, as a subcommand may.
    """
    key = placeholder.key_in(table, key)
    is_a_table = is_unknown(key) and type(table) is dict and table
    if not is_a_table or not all(callable(each) and not is_unknown(each) for each in table.values()):
        return key
    if _is_written(key):
        return sample_of(key)
    line = linecache.getline(sys._getframe(2).f_code.co_filename, sys._getframe(2).f_lineno)
    is_a_step = bool(_OF_STEPS.search(line))
    takes_any = is_a_step or _OF_A_MESSAGE.search(line)
    words = {id(table[each]): each for each in table if type(each) is str and (takes_any or _SUFFIX.fullmatch(each))}
    chosen = _each_of(words.values(), id(table), key)
    runtime.is_optional |= is_a_step and chosen is not key
    return chosen


def method_of(owner: Any, name: Any) -> Any:
    """For `getattr(owner, f"handle_{kind}")`."""
    start = re.fullmatch(rf"(_?(?:run|handle|do|process|cmd|step|task|job)_){WORD}", _text_of(name))
    if not start or is_unknown(owner):
        return name
    names = (each for each in dir(owner) if each.startswith(start[1]) and not own_code.is_disruptive(each))
    chosen = _each_of([each for each in names if own_code.is_own(inspect.getattr_static(owner, each))], id(owner), name)
    runtime.is_optional |= chosen is not name
    return chosen


def _text_of(value: Any) -> str:
    sample = sample_of(value) if is_unknown(value) else NO_SAMPLE
    return sample if type(sample) is str else ""


def _is_written(value: Any) -> bool:
    """Whether the application has chosen the suffix, or has it as a default."""
    return bool(re.fullmatch(rf"(?!/tmp/{WORD}/).*{WORD}.*\.\w+|\.\w+|[a-z]{{2,7}}", _text_of(value)))


def _each_of(words: Iterable[str], place: object, unknown: Any) -> Any:
    """Each copy gets one of the words, and then the process itself gets `unknown`."""
    return next((each for each in words if are_taken and _in_a_copy((place, each), repr(each))), unknown)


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
