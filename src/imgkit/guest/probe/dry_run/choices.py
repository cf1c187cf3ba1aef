"""What a request may choose. A handler that has asked about its input is called again for each answer.

A part of the input goes by a name, such as `body.format`, so that every question about it gets the same answer.
"""

from __future__ import annotations

import enum
import re
import time
from typing import Any, Callable, Iterable, Iterator, Tuple

# A question is a name with the value that it may equal, or with TRUE or NONE.
Question = Tuple[str, Any]
TRUE, NONE = object(), object()

_MOST_CALLS, _MOST_OPTIONS, _SECONDS = 16, 24, 6
# What a framework passes beside the input, and what only a developer asks for.
_NOT_INPUT = re.compile(
    r"(?i)(^|[\W_])(app|state|self|ctx|context|settings|config|cfg|services?|db|session|user|scope|environ|meta)\b"
    r"|debug|profil|trace"
)
_KEEPS_THE_WORD = re.compile(r"\.(lower|casefold|[lr]?strip)$")

# None while a handler has its first call, in which every question stays open.
_answers: dict[Question, bool] | None = None
# A script cannot be called again. While one runs, this returns once for each of some options, in a process of its own.
pick: Callable[[list[str]], str] | None = None
_picked: dict[str, str] = {}
# The input for which this copy of the process has taken a branch.
way = ""
_is_asked = False
_doubted: list[object] = []
_open: list[Callable[[], object]] = []


def name_for(text: str) -> str:
    return "" if _NOT_INPUT.search(text) else text


def name_of_result(function: str, given: Iterable[object]) -> str:
    """Of a method of the input."""
    words = [each for each in given if type(each) is str]
    if function.endswith(".get") and words:
        return name_for(f"{function[: -len('.get')]}.{words[0]}")
    return _KEEPS_THE_WORD.sub("", function) if _KEEPS_THE_WORD.search(function) else f"{function}({words})"


def is_option(value: object) -> bool:
    return type(value) in (str, bytes) or issubclass(type(value), enum.Enum)


def answer(name: str, about: object) -> bool | None:
    """At first the input is there, and equals the first thing that it is compared with."""
    global _is_asked
    _is_asked = True
    if _answers is None:
        return None
    if (name, about) not in _answers and (known := value_of(name)) is not None:
        return bool(known) if about is TRUE else known == about
    if (name, about) not in _answers and (_answers.get((name, NONE)) or _answers.get((name, TRUE)) is False):
        return False
    return _answers.setdefault((name, about), about is not NONE)


def value_of(name: str) -> Any:
    return next((value for of, value in _chosen() if of == name), _picked.get(name))


def among(name: str, options: Iterable[Any]) -> Any:
    listed = list(filter(is_option, options))[:_MOST_OPTIONS]
    if pick and name not in _picked and (words := [each for each in listed if isinstance(each, str)]):
        _picked[name] = pick(words)
    return next((each for each in listed if answer(name, each)), None)


def doubt(name: str, value: object) -> None:
    """A condition that could not be decided may have refused that part of the input, or that value."""
    _doubted.append(value if is_option(value) else (name,))


def is_in_doubt() -> bool:
    return any(value in _doubted or (name,) in _doubted for name, value in _chosen())


def described() -> str:
    return ", ".join(
        [*(f"{name} = " * ("([" not in name) + repr(value) for name, value in _chosen()), *[way] * bool(way)]
    )


def _chosen() -> list[Question]:
    """Each part of the input that has been given a value in this call."""
    return [(name, about) for (name, about), is_so in _items() if is_so and is_option(about)]


def _items() -> Iterable[tuple[Question, bool]]:
    return list((_answers or {}).items())


def call(handler: Callable[[], object]) -> None:
    global _is_asked
    _is_asked = False
    handler()
    _open.extend([handler] * _is_asked)


def call_again() -> None:
    """The handlers take turns, so that each has had its likeliest answers when the time is up."""
    global _answers
    end, waiting = time.monotonic() + _SECONDS, [_each_way(each) for each in _open]
    _open.clear()
    for calls in waiting:
        if time.monotonic() < end and next(calls, False):
            waiting.append(calls)
    _answers = None


def _each_way(handler: Callable[[], object]) -> Iterator[bool]:
    """Each further call keeps the first answers of an earlier one, and turns the next one round."""
    global _answers
    starts: list[list[tuple[Question, bool]]] = [[]]
    for _ in range(_MOST_CALLS):
        if not starts:
            return
        start = starts.pop(0)
        _answers = dict(start)
        _doubted.clear()
        handler()
        made = list(_items())
        others = [[*made[:at], (made[at][0], not made[at][1])] for at in range(len(start), len(made))]
        starts += others
        starts.sort(key=lambda each: not is_option(each[-1][0][1]))
        yield True
