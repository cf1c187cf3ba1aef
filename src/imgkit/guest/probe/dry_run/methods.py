"""The application's own method on an object that a library has made of the input, as an ORM makes a row."""

from __future__ import annotations

import functools
import inspect
import linecache
import re
import sys
from collections import defaultdict
from types import FrameType, FunctionType
from typing import Any

from . import own_code
from .placeholder import UNKNOWN

_OF_A_RECORD = ("__dataclass_fields__", "__pydantic_fields__", "_fields", "__table__", "_meta")
_OF_MANY_LIBRARIES = re.compile(r"(to|as|from|read|write|is)_\w+|[a-z]+")

_running: set[object] = set()


def of_unknown(value: Any, name: str, place: FrameType) -> Any:
    """None, unless only one class has that name, and the line calls its object as that class is called.

    For a record, a name that is unlikely to be a library's is enough.
    """
    kind = _owner_of(name)
    member = vars(kind)[name] if kind else None
    function = member.fget if type(member) is property else member
    if not kind or type(function) is not FunctionType or function in _running or place.f_code is function.__code__:
        return None
    line = linecache.getline(place.f_code.co_filename, place.f_lineno)
    holders = re.findall(rf"([A-Za-z]{{3,}}?)s?(?:\[[^]]*\])?\.{name}\b", line)
    words = [each.lower() for each in re.findall("[A-Z][a-z]+", kind.__name__)]
    is_a_record = any(hasattr(kind, each) for each in _OF_A_RECORD)
    is_named = any(each.lower() in (words if is_a_record else ["".join(words)]) for each in holders)
    if not is_named and not (is_a_record and not _OF_MANY_LIBRARIES.fullmatch(name)):
        return None
    call = functools.partial(_call, function, value)
    return call() if type(member) is property else functools.wraps(function)(lambda *a, **k: call(*a, **k))


def _call(function: FunctionType, /, *given: Any, **named: Any) -> Any:
    try:
        inspect.signature(function).bind(*given, **named)
    except TypeError:  # so the object is of some other class
        return UNKNOWN
    _running.add(function)
    try:
        return function(*given, **named)
    finally:
        _running.discard(function)


def _owner_of(name: str) -> type | None:
    paths = _definitions().get(name, ())
    if len(paths) != 1:
        return None
    modules = filter(inspect.ismodule, list(sys.modules.values()))
    spaces = (vars(each) for each in modules if vars(each).get("__file__") in paths)
    kinds = (each for space in spaces for each in list(space.values()) if own_code.is_own_class(each))
    return next((each for each in kinds if name in vars(each)), None)


@functools.lru_cache(None)
def _definitions() -> dict[str, list[str]]:
    """For each name of a method, a path for each definition."""
    found = defaultdict(list)
    for path, _, line in own_code.lines():
        if defined := re.match(r"\s+(?:async )?def (\w+)\(", line):
            found[defined[1]].append(path)
    return found
