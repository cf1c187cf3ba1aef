"""Makes the library calls of a failed statement again, each alone, so that an error can be laid to the image.

A sample takes the place of the input, since many libraries load their parts only for real input.
"""

from __future__ import annotations

import re
import signal
import sys
import traceback
from typing import Any, Callable

from . import runtime
from .runtime import UNKNOWN

_TEXT = "imgkit_sample"
_SECONDS = 5
# No other error is surely the same for the real input, which may be of another type.
_LACKS_A_PART = re.compile(
    r"(Import|ModuleNotFound)Error|.*(NLTK Downloader|Failed loading language|Do you have \S+ installed)", re.DOTALL
)
_LOADS = re.compile(r"load|load_\w+|read_\w+|from_(pretrained|file)|InferenceSession")
_OF_A_DEVICE = re.compile(r"(?i)cuda|gpu|npu|hip|tensorrt|device")

_waiting: dict[tuple[Any, int, int], Callable[[], None]] = {}


class _Address(str):
    """Its scheme is the application's, and chooses a library's part. Some of the rest is the sample."""


def address(*pieces: Callable[[], object]) -> str:
    texts = []
    for piece in pieces:
        try:
            texts.append(str(piece()))
        except BaseException:
            texts.append(_TEXT)
    return (_Address if _TEXT in texts else str)("".join(texts))


def later(parts: Callable[[], tuple[Any, list[Any], dict[str, Any]]]) -> None:
    """`parts` gives a call's function and arguments. None is made with a keyword that is unknown."""
    function, given, named = parts()
    if _is_unknown([function, named]) or runtime.is_own(function) or not runtime.errors_count():
        return
    frame = sys._getframe(1)
    place = (frame.f_code, frame.f_lineno, frame.f_lasti)
    if _is_unknown(given):
        _waiting[place] = lambda: _with_a_sample(function, given, named)
    elif _LOADS.fullmatch(getattr(function, "__name__", "")) and runtime.came_with_the_image(given[0]):
        _waiting[place] = lambda: _load(function, given, named)


def call_all() -> None:
    """They come last, since one may take long, and the alarm then ends the process."""
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(_SECONDS)
    for (code, line, _), call in list(_waiting.items()):
        try:
            call()
        except Exception:
            runtime.tell(code, line, traceback.format_exc(), is_sure=True)


def _with_a_sample(function: Any, given: list[Any], named: dict[str, Any]) -> None:
    try:
        # An estimator knows how many numbers it takes, and fails on them if another release of its library saved it.
        features = getattr(getattr(function, "__self__", None), "n_features_in_", 0)
        function(*([[[0.0] * features]] if features else _sampled(given)), **named)
    except BaseException as error:
        said = "".join(traceback.format_exception_only(type(error), error))
        is_stale = isinstance(error, AttributeError) and type(getattr(error, "obj", None)).__module__.startswith(
            "sklearn."
        )
        if is_stale or (_LACKS_A_PART.match(said) and _TEXT not in said):
            raise


def _load(function: Any, given: list[Any], named: dict[str, Any]) -> None:
    try:
        function(*given, **named)
    except BaseException as error:
        if (
            isinstance(error, Exception)
            and not isinstance(error, OSError)
            and not _OF_A_DEVICE.search(f"{error} {named}")
        ):
            raise


def _is_unknown(value: Any) -> bool:
    parts = value.values() if type(value) is dict else value if type(value) in (list, tuple) else ()
    return value is UNKNOWN or type(value) is _Address or any(map(_is_unknown, parts))


def _sampled(value: Any) -> Any:
    if type(value) is dict:
        return {name: _sampled(each) for name, each in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_sampled, value))
    return _TEXT if value is UNKNOWN else value
