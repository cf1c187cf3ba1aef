"""What the rewritten code calls in place of each of its own calls, so that the placeholder can pass."""

from __future__ import annotations

import argparse
import contextlib
import functools
import inspect
import itertools
import shutil
import sys
from enum import EnumMeta
from pathlib import PurePath
from typing import Any, Callable

from . import (
    absences,
    branches,
    callbacks,
    choices,
    command_lines,
    deployment,
    frameworks,
    libraries,
    loading,
    operations,
    own_code,
    placeholder,
    records,
    refusals,
    written,
)
from .deployment import KEEPS_ITS_DEFAULT
from .placeholder import UNKNOWN, WORD, as_chosen, is_unknown, key_for, name_of, unknowns_in

_numbers = itertools.count()


class _More(str):
    """Stands for arguments that could not be unpacked. It is the name of the input that holds them, if any."""


def call(function: Any, /, *given: Any, **named: Any) -> Callable[[], Any]:
    """The application's code calls the result, so that no frame comes between it and a function that looks back."""
    if function is None:
        raise TypeError("'NoneType' object is not callable")
    name = "" if is_unknown(function) else str(getattr(function, "__name__", ""))
    owner = function.__self__ if inspect.ismethod(function) or inspect.isbuiltin(function) else None
    if name in ("get", "setdefault") and given:
        given = ((branches.key_in if name == "get" else key_for)(owner, given[0]), *given[1:])
    if function is getattr and given[1:]:
        given = (given[0], branches.method_of(*given[:2]), *given[2:])
    if name == "update" and type(owner) is dict and "__name__" not in owner and any(map(is_unknown, given)):
        return lambda: owner.update(
            {key: UNKNOWN for key in owner if not KEEPS_ITS_DEFAULT.fullmatch(str(key))}, **named
        )
    if name.startswith("read") and any(owner is each for each in (sys.stdin, getattr(sys.stdin, "buffer", sys.stdin))):
        return lambda: UNKNOWN
    if isinstance(function, EnumMeta) and given and name_of(given[0]) and as_chosen(given[0]) is given[0]:
        member = choices.among(f"{name}({name_of(given[0])})", function)
        return lambda: UNKNOWN if member is None else member
    if name == "chdir" and given:
        given = (deployment.folder_for(given[0]),)
    if name in ("concat", "concatenate", "DataFrame") and given and inspect.isgenerator(given[0]):
        given = (operations.whole(list(given[0])), *given[1:])
    named = frameworks.keywords_for(function, name, named)
    given, named = tuple(map(as_chosen, given)), {key: as_chosen(each) for key, each in named.items()}
    if any(type(each) is _More for each in (*given, *named.values())):
        return _with_more(function, given, named)
    if isinstance(function, type) and not given and any(each.__name__ == "BaseSettings" for each in function.__mro__):
        return functools.partial(deployment.settings, function, named)
    records.check_fields(function, given, named)
    is_own, unknowns = own_code.is_own(function), unknowns_in((given, named))
    if unknowns and not is_own and (awaited := callbacks.awaited_call(name, given)):
        return call(*awaited, **named)
    callbacks.note(function, name, given, named)
    written.note_call(() if is_own else (*given, *named.values()))
    if not is_own and not is_unknown(function):
        refusals.check(function, name, given, named)
    if name == "import_module" and unknowns and (instead := command_lines.instead_of_import(function, given)):
        return instead
    if is_unknown(function) or (unknowns and not is_own and not issubclass(type(owner), argparse.ArgumentParser)):
        return functools.partial(libraries.call, function, given, named)
    if (function is shutil.which or (name == "find_library" and not is_own)) and given:
        return functools.partial(absences.seek, functools.partial(function, *given, **named), given[0])
    if name in ("entry_points", "select") and not is_own and type(named.get("group")) is str:
        module = sys._getframe(1).f_code.co_filename
        return functools.partial(absences.seek_plugins, functools.partial(function, **named), named["group"], module)
    if unknowns and hasattr(function, "cache_info"):  # it would hash them
        return functools.partial(function.__wrapped__, *[owner] * inspect.ismethod(function), *given, **named)
    if not is_own and deployment.LOOKS_FOR_A_FILE.fullmatch(name):
        path = owner.joinpath(*given[:1]) if isinstance(owner, PurePath) else (*given, None)[0]
        return functools.partial(deployment.exists, functools.partial(function, *given, **named), path)
    if instead := command_lines.instead_of(function, given) or _instead_of_joblib(function, given):
        return instead
    if not is_own and (
        instead := loading.instead_of(function, name, given, named) or frameworks.instead_of(owner, name)
    ):
        return instead
    return functools.partial(function, *given, **named)


def spread(value: Any, is_named: bool) -> Any:
    """For `*value` and `**value` among a call's arguments."""
    if not is_unknown(value):
        return value
    return {f"{WORD}{next(_numbers)}": _More(name_of(value))} if is_named else [_More()]


def _with_more(function: Any, given: tuple[Any, ...], named: dict[str, Any]) -> Callable[[], Any]:
    """The application's own code is entered, though its arguments could not be unpacked."""
    whole = next((each for each in named.values() if type(each) is _More), "")
    given = tuple(itertools.takewhile(lambda each: type(each) is not _More, given))
    named = {name: each for name, each in named.items() if type(each) is not _More}
    with contextlib.suppress(TypeError, ValueError):
        if own_code.is_own_class(function) and hasattr(function, "__pydantic_fields__"):
            return lambda: records.of_kind(placeholder.named(UNKNOWN, whole), function, named, has_more=True)
        if own_code.is_own(function) or own_code.is_own_class(function):
            needed = callbacks.completed(function, given, named, False)
            more = callbacks.completed(function, given, named, True).keys() - named.keys()
            more = {each for each in more if whole or each in needed or not KEEPS_ITS_DEFAULT.fullmatch(each)}
            parts = {name: placeholder.named(UNKNOWN, whole and f"{whole}.{name}") for name in more}
            return call(function, *given, **named, **parts)
    return lambda: UNKNOWN


def _instead_of_joblib(function: Any, given: tuple[Any, ...]) -> Callable[[], Any] | None:
    """What it would leave to other processes is done at once."""
    if getattr(function, "__module__", "") != "joblib.parallel" or isinstance(function, type):
        return None
    if getattr(function, "__name__", "") == "delayed":
        return lambda: given[0]
    return lambda: UNKNOWN(list(given[0]))
