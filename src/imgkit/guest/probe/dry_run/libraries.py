"""Calls a library with the placeholder and, if it cannot take that, with samples.

Many libraries load their parts only for real input. What comes of a sample is a placeholder again.
"""

from __future__ import annotations

import contextlib
import inspect
import json
import linecache
import os
import re
import sys
from pathlib import PurePath
from types import FrameType
from typing import Any

from . import (
    answers,
    attempts,
    callbacks,
    choices,
    mismatches,
    models,
    own_code,
    placeholder,
    programs,
    records,
    report,
    runtime,
    samples,
)
from .placeholder import (
    NO_SAMPLE,
    UNKNOWN,
    Absent,
    Undecided,
    Unknown,
    is_of_one_package,
    is_typical,
    is_unknown,
    name_of,
    sample_of,
    sample_or_word,
    unknowns_in,
)

# What these return is of one type, whatever they are given.
_MAKES_ONE_TYPE = re.compile(
    r"read_(csv|table|parquet|feather|sql\w*)|open_dataset|from_?\w+|(as)?array|im(read|decode)|Draw"
    r"|scan_\w+|create_engine"
)
# The type of what these return follows from the types that they are given, or from the model whose methods they are.
_KEEPS_TYPES = re.compile(r"arg(max|min|sort)|a?max|a?min|round|around|abs|mean|sum|dot")
_PREDICTS = re.compile(r"predict(_proba)?|decision_function|score_samples")
# A keyword by which the input would choose the part that is needed.
_CHOOSES = re.compile(r"engine|backend|format|method|mode|driver|device|provider|type|kind|parser|features|lang|codec")
_ONLY_READS = re.compile(
    r"str|(Pure)?Path|splitext|basename|secure_filename|guess_type|from_buffer|loads|model_validate(_json)?|parse_obj"
)
_SAVES = re.compile(r"\.(save|savefig|export|to_(csv|parquet|excel|json|pickle))\(")
_ASK_FOR_A_TYPE = (isinstance, type, callable, id)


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
        attempts.fitted.append(function)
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
    if not attempts.fitted and (misfit := models.refusal_of_features(function, given, line)):
        runtime.tell_of(misfit, place)
    with contextlib.suppress(Undecided), attempts.sampling():
        sample, fault = attempts.call(function, given, named)
        fault = fault or programs.refusal_of_format(function, given)
        if fault and not any(_CHOOSES.search(name) for name in named if unknowns_in(named[name])):
            runtime.tell_of(fault, place)
            if runtime.is_caught(fault):  # the application may yet give up on it
                runtime.mark_sure(fault)
                raise fault
        if sample is NO_SAMPLE and (table := samples.table_for(function, named)) is not NO_SAMPLE:
            return Unknown(table, keeps_type or not is_method)
        is_prediction = is_method and not attempts.fitted and _PREDICTS.fullmatch(function.__name__)
        if (table := samples.joined_by(function, sample)) is not NO_SAMPLE:
            sample, keeps_type = table, keeps_type or not is_method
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
            if attempts.is_denied(error):
                runtime.mark_sure(error)
                raise


def _line(place: FrameType) -> str:
    return linecache.getline(place.f_code.co_filename, place.f_lineno)


def _is_array(value: Unknown) -> bool:
    return is_typical(value) and type(sample_of(value)).__module__ == "numpy"
