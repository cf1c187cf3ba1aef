"""What the rewritten code calls in place of its own calls, loops and texts, so that the placeholder can pass."""

from __future__ import annotations

import argparse
import contextlib
import functools
import inspect
import itertools
import shutil
import sys
import traceback
from pathlib import Path, PurePath
from typing import Any, AsyncIterator, Callable, Iterator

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
    mismatches,
    own_code,
    placeholder,
    records,
    refusals,
    runtime,
    written,
)
from .deployment import KEEPS_ITS_DEFAULT
from .placeholder import (
    NO_SAMPLE,
    UNKNOWN,
    WORD,
    Undecided,
    Unknown,
    as_chosen,
    is_unknown,
    key_for,
    name_of,
    replaced,
    sample_of,
    sample_or_word,
    unknowns_in,
)

_MOST_ITEMS = 100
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
    if name in ("concat", "concatenate", "DataFrame") and given and inspect.isgenerator(given[0]):
        given = (whole(list(given[0])), *given[1:])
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


def item(table: Any, key: Any) -> Any:
    return table[branches.key_in(table, key)]


def way_in(table: Any, key: Any) -> Any:
    """As for `item` and `call`, the application's line is two frames above `key_in`."""
    return branches.key_in(table, key)


def or_default(value: Any, default: Any) -> Any:
    """For `settings.get("format", default)`. A part of a request gets its choices instead."""
    return default if is_unknown(value) and not name_of(value) else value


def field(table: Any, key: str) -> Any:
    """Gives the table of `table["key"]`, if that has the key."""
    if type(table) is dict and key not in table:
        raise loading.absence_of(table, key)
    return table


def divided(left: Any, right: Any) -> Any:
    """A path would ask the placeholder for its text."""
    right = as_chosen(right)
    text = sample_of(right) if is_unknown(right) else right
    if is_unknown(left) and sample_or_word(left) is WORD and type(text) is str and "." in text:
        return Unknown(Path(WORD, text))
    return type(right).__rtruediv__(right, left) if is_unknown(right) else left / right


def doubt(value: Any) -> None:
    choices.doubt(name_of(value), value)


def is_met(condition: Callable[[], Any], usually: bool = True) -> bool:
    """`usually` is the answer if the input would decide."""
    try:
        value = condition()
        return usually if is_unknown(value) else bool(value)
    except Undecided:
        return usually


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


def part(expression: Callable[[], Any], about: tuple[tuple[str, ...], bool]) -> Any:
    try:
        return expression()
    except BaseException:
        runtime.failed(False, *about)
    return UNKNOWN


def text(template: Callable[..., str], *values: Any) -> Any:
    """An f-string."""
    values = tuple(map(as_chosen, values))
    if not unknowns_in(values):
        return template(*values)
    with contextlib.suppress(Exception):
        return Unknown(template(*replaced(values, sample_or_word)))
    return UNKNOWN


def as_text(value: Any) -> Any:
    """For a default that a library looks into. No error that names it counts."""
    return f"/{WORD}{next(_numbers)}" if is_unknown(value) else value


def whole(made: Any) -> Any:
    """A list that is made of the input is of unknown length."""
    return Unknown(replaced(made, sample_or_word)) if unknowns_in(made) else made


def unpacked(value: Any, count: int) -> Any:
    if not is_unknown(value):
        return value
    parts = list(sample_of(value)) if isinstance(sample_of(value), (tuple, list)) else []
    parts = [records.part_of(value, each) for each in parts] if len(parts) == count else [UNKNOWN] * count
    return [placeholder.named(each, name_of(value) and f"{name_of(value)}.{at}") for at, each in enumerate(parts)]


def items(iterable: Any, is_listing: bool) -> Iterator[Any]:
    """A listing that is empty may be of a folder that a cluster would fill."""
    if is_unknown(iterable):
        mismatches.doubt()
        first = NO_SAMPLE
        with contextlib.suppress(Exception, Undecided), libraries.sampling():
            first = next(iter(() if type(sample_of(iterable)) is str else sample_of(iterable)))
        yield records.item_of(iterable, first)
        return
    is_empty = type(iterable).__name__ != "EntryPoints"
    try:
        for each in itertools.islice(iterable, _MOST_ITEMS):
            is_empty = False
            yield each
    except Undecided:
        is_listing = True
    yield from [UNKNOWN] * ((is_listing or iterable is sys.stdin) and is_empty)


async def awaited_items(iterable: Any, _: bool) -> AsyncIterator[Any]:
    if is_unknown(iterable):
        yield next(items(iterable, False))
    else:
        async for each in iterable:
            yield each


def each_of(iterable: Any, parts: int = 0) -> Any:
    """For a comprehension, which may unpack each item into `parts`."""
    listed = items(iterable, False) if is_unknown(iterable) else iterable
    return (unpacked(each, parts) for each in listed) if parts else listed


class Entered:
    """The context of a `with`, whose body runs though the context cannot be entered without input or a service."""

    def __init__(self, context: Any) -> None:
        self._context = context

    def __enter__(self) -> Any:
        with self._passing_over():
            return type(self._context).__enter__(self._context)
        return UNKNOWN

    async def __aenter__(self) -> Any:
        with self._passing_over():
            return await type(self._context).__aenter__(self._context)
        return UNKNOWN

    def __exit__(self, *error: Any) -> Any:
        return type(self._context).__exit__(self._context, *error)

    async def __aexit__(self, *error: Any) -> Any:
        return await type(self._context).__aexit__(self._context, *error)

    @contextlib.contextmanager
    def _passing_over(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            if isinstance(error, Exception) and "unable to open database" in runtime.said_by(
                error
            ):  # it may be mounted
                frames = (each for each, _ in traceback.walk_stack(sys._getframe()))
                runtime.failed_within(
                    error, next(each for each in frames if each.f_code.co_filename in placeholder.own)
                )
            elif not isinstance(error, Undecided) and not runtime.is_of_the_network(error):
                raise
            self._context = UNKNOWN
