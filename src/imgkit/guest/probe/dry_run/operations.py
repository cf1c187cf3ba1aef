"""What the rewritten code calls in place of its lookups, operators, loops and texts, so that the placeholder passes."""

from __future__ import annotations

import contextlib
import itertools
import sys
import traceback
from pathlib import Path
from typing import Any, AsyncIterator, Callable, Iterator

from . import attempts, branches, choices, loading, mismatches, placeholder, records, runtime
from .deployment import KEEPS_ITS_DEFAULT
from .placeholder import (
    NO_SAMPLE,
    UNKNOWN,
    WORD,
    Undecided,
    Unknown,
    as_chosen,
    is_unknown,
    name_of,
    replaced,
    sample_of,
    sample_or_word,
    unknowns_in,
)

_MOST_ITEMS = 100
_numbers = itertools.count()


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


def merged(*tables: Any) -> Any:
    """For `{**defaults, **mounted}`."""
    if not any(map(is_unknown, tables)):
        return {key: table[key] for table in tables for key in table.keys()}  # noqa: SIM118
    known = merged(*(each for each in tables if not is_unknown(each)))
    return Unknown(attributes={key: known[key] for key in known if KEEPS_ITS_DEFAULT.fullmatch(str(key))})


def joined(left: Any, right: Any) -> Any:
    return merged(left, right) if type(left) is dict and is_unknown(right) else left | right


def doubt(value: Any) -> None:
    choices.doubt(name_of(value), value)


def is_met(condition: Callable[[], Any], usually: bool = True) -> bool:
    """`usually` is the answer if the input would decide."""
    try:
        value = condition()
        return usually if is_unknown(value) else bool(value)
    except Undecided:
        return usually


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
        with contextlib.suppress(Exception, Undecided), attempts.sampling():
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
