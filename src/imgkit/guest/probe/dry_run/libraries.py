"""Calls a library with the placeholder and, if it cannot take that, with samples.

Many libraries load their parts only for real input. What comes of a sample is a placeholder again.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import itertools
import json
import linecache
import os
import re
import signal
import sys
import time
from pathlib import PurePath
from types import FrameType
from typing import Any, Callable, Iterable, Iterator

from .. import absent_parts
from . import (
    answers,
    callbacks,
    choices,
    files,
    mismatches,
    models,
    own_code,
    placeholder,
    programs,
    records,
    report,
    runtime,
    samples,
    watchdog,
    written,
)
from .placeholder import (
    NO_SAMPLE,
    UNKNOWN,
    WORD,
    Absent,
    Undecided,
    Unknown,
    is_of_one_package,
    is_typical,
    is_unknown,
    name_of,
    replaced,
    sample_of,
    sample_or_word,
    unknowns_in,
)

BEGUN, ENDED = "\x1eimgkit-sample\n", "\x1eimgkit-sampled\n"
_SECONDS, _AGREEING = 6, 3
# What these return is of one type, whatever they are given.
_MAKES_ONE_TYPE = re.compile(
    r"read_(csv|table|parquet|feather|sql\w*)|open_dataset|from_?\w+|(as)?array|im(read|decode)|Draw"
    r"|scan_\w+|create_engine"
)
# The type of what these return follows from the types that they are given, or from the model whose methods they are.
_KEEPS_TYPES = re.compile(r"arg(max|min|sort)|a?max|a?min|round|around|abs|mean|sum|dot")
_PREDICTS = re.compile(r"predict(_proba)?|decision_function|score_samples")
_GIVES_NONE_FOR_AN_ERROR = re.compile(r"im(read|decode)")
# A keyword by which the input would choose the part that is needed.
_CHOOSES = re.compile(r"engine|backend|format|method|mode|driver|device|provider|type|kind|parser|features|lang|codec")
_TAKES_A_WORD = re.compile(r"errors|method|how|orient|interpolation|strategy|closed|inclusive|keep|if_exists|average")
_ONLY_READS = re.compile(
    r"str|(Pure)?Path|splitext|basename|secure_filename|guess_type|from_buffer|loads|model_validate(_json)?|parse_obj"
)
_SAVES = re.compile(r"\.(save|savefig|export|to_(csv|parquet|excel|json|pickle))\(")
_ASK_FOR_A_TYPE = (isinstance, type, callable, id)

seconds_left = 0.0
# An estimator that was fitted to samples, or only in part, fails in ways that the real one would not.
_fitted: list[object] = []


def call(function: Any, given: tuple[Any, ...], named: dict[str, Any]) -> Any:
    """What a method of a request gives, or what is only read out of it, is a part of the request too."""
    place = sys._getframe(1)
    mismatches.doubt()
    result, first = _with_unknowns(function, given, named, place), name_of(given[0]) if given else ""
    if name_of(function):
        name = choices.name_of_result(name_of(function), given)
        default = choices.among(name, given[1:2]) if name and name_of(function).endswith(".get") else None
        return placeholder.named(result, name) if default is None else default
    if function is json.loads and not first and choices.pick and not re.search(r"read\w*\(|open\(", _line(place)):
        return placeholder.named(result, "message")
    result = records.of_kind(result, function, None if given else named)
    is_read = first and not is_unknown(function) and _ONLY_READS.fullmatch(getattr(function, "__name__", ""))
    return (
        placeholder.named(result, first if function is str else f"{function.__name__}({first})") if is_read else result
    )


def _with_unknowns(function: Any, given: tuple[Any, ...], named: dict[str, Any], place: FrameType) -> Any:
    unknowns = unknowns_in((given, named))
    name = name_of(function).rpartition(".")[2] if is_unknown(function) else str(getattr(function, "__name__", ""))
    if "fit" in str(getattr(sample_of(function) if is_unknown(function) else function, "__name__", "")):
        _fitted.append(function)
    if is_unknown(function):
        has_type, function = is_typical(function), sample_of(function)
        keeps_type = has_type and (all(map(is_typical, unknowns)) or samples.keeps_the_table(function))
        if has_type and type(function) is Absent and runtime.lacks_method(function.error):
            runtime.tell_of(function.error, place)
        if has_type and own_code.is_own(given[0] if given else None) and (table := samples.passed_on_by(function)):
            result = given[0](
                Unknown(table[0], True), *given[1:], **{key: named[key] for key in named.keys() - {"include_groups"}}
            )
            return result if function.__name__ == "pipe" else UNKNOWN
    elif passed := callbacks.call_of_a_library(name, given):
        _with_unknowns(passed[0], passed[1:], named if name == "submit" else {}, place)
        return UNKNOWN
    elif any(function is each for each in _ASK_FOR_A_TYPE):
        return UNKNOWN
    elif function is map and given[0] is str and type(given[1]) in (list, tuple):
        return [Unknown(str(sample_or_word(each))) if is_unknown(each) else str(each) for each in given[1]]
    elif callbacks.would_lose(function, name, given):
        keeps_type = False
    else:
        function, given, named = programs.as_checked(function, given, named)
        if runtime.errors_count(TypeError()) and (refusal := answers.refusal_of_call(function, given, named)):
            report.tell_in_words(place.f_code, place.f_lineno, refusal)
        try:
            # A table would hide the placeholder in its cells.
            if type(result := function(*given, **named)).__name__ not in ("DataFrame", "Series", "ndarray"):
                return result
        except Undecided:
            pass
        except Exception as error:
            runtime.failed_within(error, place)
        makes_one = isinstance(function, type) or _MAKES_ONE_TYPE.fullmatch(getattr(function, "__name__", ""))
        follows = _KEEPS_TYPES.fullmatch(getattr(function, "__name__", "")) and all(map(_is_array, unknowns))
        keeps_type = bool(makes_one or follows) and not unknowns_in((given[1:], named))
    if type(getattr(function, "__self__", None)).__name__ == "ProcessPoolExecutor":
        function.__self__.submit(int)  # it starts its processes for its first task
    # The application's own code never gets a sample, since its conditions would go by that.
    line = _line(place)
    if not callable(function) and _SAVES.search(line):
        _write_instead(given)
    if callbacks.run_instead(name, line, given, named) or not callable(function):
        return UNKNOWN
    if own_code.is_own(function) or records.members(function):
        return UNKNOWN
    is_method = inspect.ismethod(function) and not isinstance(function.__self__, type)
    if not _fitted and (misfit := models.refusal_of_features(function, given, line)):
        runtime.tell_of(misfit, place)
    with contextlib.suppress(Undecided), sampling():
        sample, fault = _with_samples(function, given, named)
        fault = fault or programs.refusal_of_format(function, given)
        if fault and not any(_CHOOSES.search(name) for name in named if unknowns_in(named[name])):
            runtime.tell_of(fault, place)
            if runtime.is_caught(fault):  # the application may yet give up on it
                runtime.mark_sure(fault)
                raise fault
        if sample is NO_SAMPLE and (table := samples.table_for(function, named)) is not NO_SAMPLE:
            return Unknown(table, keeps_type or not is_method)
        is_prediction = is_method and not _fitted and _PREDICTS.fullmatch(function.__name__)
        if getattr(function, "__name__", "") == "merge" and type(sample).__name__ == "DataFrame":
            sample = sample.rename(columns=lambda each: re.sub("_x$", "", str(each)))  # samples share every column
        keeps_type |= name in ("concat", "merge") and not is_method and type(sample).__name__ == "DataFrame"
        keeps_type = keeps_type and (not is_method or _keeps_its_type(function, sample))
        return Unknown(sample, keeps_type or bool(is_prediction and type(sample).__module__ == "numpy"))
    return UNKNOWN


def _keeps_its_type(method: Any, result: object) -> bool:
    return is_of_one_package(result, method.__self__) and method.__name__ not in ("squeeze", "xs", "get")


def _write_instead(given: tuple[Any, ...]) -> None:
    """A part of the input, such as an upload, saves itself at a place that the application has chosen."""
    path = next((sample_or_word(each) if is_unknown(each) else each for each in given), "")
    if isinstance(path, (str, PurePath)) and os.path.isabs(path) and not os.path.lexists(path):
        try:
            with open(path, "x"):
                os.remove(path)
        except OSError as error:
            if _is_denied(error):
                runtime.mark_sure(error)
                raise


def _line(place: FrameType) -> str:
    return linecache.getline(place.f_code.co_filename, place.f_lineno)


def _is_array(value: Unknown) -> bool:
    return is_typical(value) and type(sample_of(value)).__module__ == "numpy"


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


def _with_samples(function: Any, given: tuple[Any, ...], named: dict[str, Any]) -> tuple[Any, Exception | None]:
    """The first result. With none, the error that the real input would give too, if there is one."""
    if given and samples.features_of(function):
        given = (UNKNOWN, *given[1:])
    unknowns, errors = unknowns_in((given, named)), []
    attempts: Iterable[Callable[[Unknown], object]] = (
        functools.partial(lambda one, _: one, each) for each in samples.candidates(function, given, named)
    )
    has_own = not unknowns or any(sample_or_word(each) is not WORD for each in unknowns)
    is_exact = has_own and not any(samples.is_raw(sample_or_word(each)) for each in unknowns[:1])
    for attempt in itertools.chain([sample_or_word] * has_own, attempts if unknowns else ()):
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
                (is_own_path and _is_denied(error)) or (is_first and is_exact and _lacks_a_part(error, given))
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
        (is_stale and not _fitted)
        or any(map(runtime.is_absent_program, (error, error.__cause__ or error.__context__)))
        or runtime.has_torn_an_import(error)
        or models.is_misfed(error, given)
        or written.is_of_a_picture_format(error)
        or written.is_refused(runtime.said_by(error))
    )
    return WORD not in runtime.said_by(error) and bool(is_sure or absent_parts.is_told_in(runtime.said_by(error)))


def _is_denied(error: Exception) -> bool:
    """In a folder that the application chose."""
    folder = os.path.dirname(str(error.filename)) if isinstance(error, PermissionError) else ""
    return folder not in ("", "/") and WORD not in folder
