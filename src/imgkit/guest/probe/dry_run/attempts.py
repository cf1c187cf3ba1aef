"""Calls a library with one sample after another, and tells which of its errors the real input would give too."""

from __future__ import annotations

import contextlib
import functools
import inspect
import itertools
import os
import re
import signal
import sys
import time
from typing import Any, Callable, Iterable, Iterator

from .. import absent_parts
from . import files, models, report, runtime, samples, watchdog, written
from .placeholder import NO_SAMPLE, UNKNOWN, WORD, Undecided, Unknown, replaced, sample_or_word, unknowns_in

BEGUN, ENDED = "\x1eimgkit-sample\n", "\x1eimgkit-sampled\n"
_SECONDS, _AGREEING = 6, 3
_GIVES_NONE_FOR_AN_ERROR = re.compile(r"im(read|decode)")
_TAKES_A_WORD = re.compile(r"errors|method|how|orient|interpolation|strategy|closed|inclusive|keep|if_exists|average")

seconds_left = 0.0
# An estimator that was fitted to samples, or only in part, fails in ways that the real one would not.
fitted: list[object] = []


@contextlib.contextmanager
def sampling() -> Iterator[None]:
    """The alarm ends a process that takes too long. The dry run is then made again, with no samples."""
    global seconds_left
    if seconds_left <= 0 or runtime.is_in("sampling"):
        raise Undecided
    began = time.monotonic()
    is_told = not watchdog.is_hurried()
    report.send(BEGUN * is_told)
    signal.alarm(_SECONDS)
    try:
        with runtime.mode("sampling"):
            yield
    finally:
        signal.alarm(0)
        report.send(ENDED * is_told)
        seconds_left -= time.monotonic() - began


def call(function: Any, given: tuple[Any, ...], named: dict[str, Any]) -> tuple[Any, Exception | None]:
    """The first result. With none, the error that the real input would give too, if there is one."""
    if given and samples.features_of(function):
        given = (UNKNOWN, *given[1:])
    given = tuple(samples.as_output(each, function) for each in given)
    unknowns, errors = unknowns_in((given, named)), []
    others: Iterable[Callable[[Unknown], object]] = (
        functools.partial(lambda one, _: one, each) for each in samples.candidates(function, given, named)
    )
    has_own = not unknowns or any(sample_or_word(each) is not WORD for each in unknowns)
    is_exact = has_own and not any(samples.is_raw(sample_or_word(each)) for each in unknowns[:1])
    for attempt in itertools.chain([sample_or_word] * has_own, others if unknowns else ()):
        try:
            result = function(*replaced(given, attempt), **replaced(named, attempt))
        except (Exception, SystemExit) as error:
            errors.append(error)
            is_first = has_own and len(errors) == 1
            if isinstance(error, Exception) and "attempt to write a readonly database" in runtime.said_by(error):
                return NO_SAMPLE, error
            if is_first and isinstance(error, FileNotFoundError) and not runtime.is_absent_program(error):
                _tell_of_its_folder(str(error.filename))
            if is_first and isinstance(error, ValueError) and _refuses_an_option(function, given, named, error):
                return NO_SAMPLE, error
            is_own_path = is_first or isinstance(getattr(function, "__self__", None), os.PathLike)
            if isinstance(error, Exception) and (
                (is_own_path and is_denied(error)) or (is_first and is_exact and _lacks_a_part(error, given))
            ):
                return NO_SAMPLE, error
        else:
            if any(map(runtime.has_torn_an_import, errors)):
                break
            if inspect.iscoroutine(result):
                result.close()
                return NO_SAMPLE, None
            if result is not None or not _GIVES_NONE_FOR_AN_ERROR.fullmatch(getattr(function, "__name__", "")):
                return result, None
    for group in (errors[has_own:][each] for each in samples.OF_EVERY_KIND):
        is_shared = len(group) >= _AGREEING and len({runtime.said_by(each).splitlines()[-1] for each in group}) == 1
        # pandas also takes a driver's own connection, and then needs no SQLAlchemy.
        is_shared = is_shared and ("URI string" not in runtime.said_by(group[0]) or "sqlalchemy" in sys.modules)
        if is_shared and isinstance(group[0], Exception) and _lacks_a_part(group[0], given):
            return NO_SAMPLE, group[0]
    return os._exit(0) if any(map(runtime.has_torn_an_import, errors)) else (NO_SAMPLE, None)


def _refuses_an_option(function: Any, given: tuple[Any, ...], named: dict[str, Any], error: ValueError) -> bool:
    """Whether it treats a word that the application has written as it does nonsense, and does better without it."""

    def said(options: dict[str, Any]) -> str:
        try:
            function(*replaced(given, sample_or_word), **replaced(options, sample_or_word))
        except Exception as other:
            return runtime.said_by(other)
        return ""

    words = {name: each for name, each in named.items() if type(each) is str and _TAKES_A_WORD.fullmatch(name)}
    return any(
        said({**named, name: WORD}).replace(WORD, word) == runtime.said_by(error)
        and not said({key: each for key, each in named.items() if key != name})
        for name, word in words.items()
    )


def _tell_of_its_folder(path: str) -> None:
    """The input chooses a file to read, in a folder that the application has chosen."""
    folder = os.path.dirname(path)
    if folder and WORD not in folder and not os.path.lexists(folder) and not files.is_written(path):
        runtime.tell_if_elsewhere(folder)


def _lacks_a_part(error: BaseException, given: tuple[Any, ...]) -> bool:
    """No other error is surely the same for the real input, which may be of another type.

    An estimator lacks an attribute if another release of its library saved it.
    """
    is_stale = isinstance(error, AttributeError) and type(getattr(error, "obj", None)).__module__.startswith("sklearn.")
    is_sure = (
        (is_stale and not fitted)
        or any(map(runtime.is_absent_program, (error, error.__cause__ or error.__context__)))
        or runtime.has_torn_an_import(error)
        or models.is_misfed(error, given)
        or written.is_of_a_picture_format(error)
        or written.is_refused(runtime.said_by(error))
    )
    return WORD not in runtime.said_by(error) and bool(is_sure or absent_parts.is_told_in(runtime.said_by(error)))


def is_denied(error: Exception) -> bool:
    """In a folder that the application chose."""
    folder = os.path.dirname(str(error.filename)) if isinstance(error, PermissionError) else ""
    return folder not in ("", "/") and WORD not in folder
