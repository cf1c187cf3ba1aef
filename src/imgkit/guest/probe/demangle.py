"""C++ symbols as they are written in source."""

from __future__ import annotations

import functools
from typing import Callable


@functools.lru_cache(maxsize=None)
def _demangler() -> Callable[..., bytes | None] | None:
    import ctypes

    try:
        function = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
    except (OSError, AttributeError):
        return None
    function.restype = ctypes.c_char_p
    return function


def can_demangle() -> bool:
    return _demangler() is not None


def demangle(symbol: str) -> str:
    """By the C++ runtime where this runs. Without one, the symbol stays as it is."""
    function = _demangler() if symbol.startswith("_Z") else None
    text = function(symbol.encode("latin-1"), None, None, None) if function else None
    return text.decode("utf-8", "replace") if text else symbol
