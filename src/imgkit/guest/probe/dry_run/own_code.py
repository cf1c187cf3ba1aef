"""Which functions and classes are the application's own, and which of those are its handlers."""

from __future__ import annotations

import functools
import inspect
import linecache
import os
import re
import sys
from types import FunctionType
from typing import Any, Callable, Iterator

from .placeholder import Unknown, is_unknown, own

_DISRUPTIVE = re.compile(
    r"(?i)(?<![a-z])(shut(down)?|stop|quit|exit|kill|crash|restart|reload|reset|error|fail(ure)?|debug|delete|clear)"
    r"(?![a-z])"
)

handlers: list[tuple[str, Callable[..., Any]]] = []


def is_own(function: object) -> bool:
    if is_unknown(function) or not callable(function):
        return False
    function = function.func if isinstance(function, functools.partial) else function
    try:
        plain = inspect.unwrap(function.__func__ if inspect.ismethod(function) else function)
    except ValueError:  # a proxy has every attribute, and so seems to wrap itself
        return False
    return inspect.isfunction(plain) and plain.__code__.co_filename in own


def is_own_class(kind: object) -> bool:
    return type(kind) is not Unknown and isinstance(kind, type) and file_of(kind) in own


def owner_of(function: Callable[..., Any]) -> type | None:
    """The class of a method that is not bound."""
    owner = function.__globals__.get(function.__qualname__.rpartition(".")[0]) if inspect.isfunction(function) else None
    owner = getattr(function, "_imgkit_heir", owner)
    return owner if isinstance(owner, type) else None


def methods_of(kind: type, names: str) -> Iterator[Callable[..., Any]]:
    """Its own whose names match. One that it inherits is a copy, which is called with an instance of `kind`."""
    members = {name: each for base in reversed(kind.__mro__) for name, each in vars(base).items()}
    for name in (name for name, each in members.items() if re.fullmatch(names, name) and is_own(each)):
        method = inspect.unwrap(members[name])
        if name not in vars(kind) and inspect.isfunction(method):
            method = FunctionType(method.__code__, method.__globals__, name, method.__defaults__, method.__closure__)
            vars(method)["_imgkit_heir"] = kind
        yield method


def file_of(kind: type) -> str:
    return vars(sys.modules.get(kind.__module__, sys)).get("__file__") or os.__file__


def package_of(function: object) -> str:
    return str(getattr(function, "__module__", "")).partition(".")[0]


def lines() -> Iterator[tuple[str, int, str]]:
    """Of all its modules, each with its path and its number."""
    return ((path, *each) for path in sorted(own) for each in enumerate(linecache.getlines(path), 1))


def is_disruptive(name: str) -> bool:
    return bool(_DISRUPTIVE.search(name))


def is_command(marks: str) -> bool:
    """Of click or Typer. A group's own function counts."""
    return bool(re.search("'(command|group|callback)'", marks))


def handler(marks: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """`marks` is the text of its own decorators."""

    def note(function: Callable[..., Any]) -> Callable[..., Any]:
        words = " ".join([function.__name__, *re.findall(r"'/[^']*", marks)])
        words = re.sub("(?i)delete|clear", "", words) if "'delete'" in marks else words  # such a route is called last
        if function not in (each for _, each in handlers) and not is_disruptive(words):
            handlers.append((marks, function))
        return function

    return note
