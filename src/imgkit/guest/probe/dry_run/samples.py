"""Calls a library once more, with a sample text in the place of the input. Many load their parts only then."""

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
_LACKS_A_PART = re.compile(r"(Import|ModuleNotFound)Error|.*(NLTK Downloader|Failed loading language)", re.DOTALL)

_waiting: dict[tuple[Any, int, int], Callable[[], object]] = {}


def later(parts: Callable[[], tuple[Any, list[Any], dict[str, Any]]]) -> None:
    """`parts` gives a call's function and arguments. Only the first of those may hold the placeholder."""
    function, (first, *others), named = parts()
    is_apt = _is_unknown(first) and not _is_unknown([function, others, named]) and not runtime.is_own(function)
    if is_apt and not runtime.is_in("catching") and not runtime.is_in("recovering"):
        frame = sys._getframe(1)
        _waiting[frame.f_code, frame.f_lineno, frame.f_lasti] = lambda: function(_sampled(first), *others, **named)


def call_all() -> None:
    """They come last, since one may take long, and the alarm then ends the process."""
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(_SECONDS)
    for (code, line, _), call in list(_waiting.items()):
        try:
            call()
        except BaseException as error:
            said = "".join(traceback.format_exception_only(type(error), error))
            if _LACKS_A_PART.match(said) and _TEXT not in said:
                runtime.tell(code, line, traceback.format_exc())


def _is_unknown(value: Any) -> bool:
    parts = value.values() if type(value) is dict else value if type(value) in (list, tuple) else ()
    return value is UNKNOWN or any(map(_is_unknown, parts))


def _sampled(value: Any) -> Any:
    if type(value) is dict:
        return {name: _sampled(each) for name, each in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_sampled, value))
    return _TEXT if value is UNKNOWN else value
