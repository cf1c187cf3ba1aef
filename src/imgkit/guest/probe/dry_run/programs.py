"""The programs that the application runs on its input."""

from __future__ import annotations

import shutil
import subprocess
from typing import Any

from . import runtime
from .callbacks import Given, Named

_KEPT = ("cwd", "env", "shell", "executable", "input", "text", "encoding")


def which(name: str, *given: Any, **named: Any) -> Any:
    found = shutil.which(name, *given, **named)
    runtime.sought.extend([name] * (not found))
    return found


def as_checked(function: Any, given: Given, named: Named) -> tuple[Any, Given, Named]:
    """Any way to start one, as a call that fails if the program does.

    What the application makes of an exit code is not seen, since that comes of a sample.
    """
    kept = {name: each for name, each in named.items() if name in _KEPT}
    name = function.__name__ if getattr(function, "__module__", "") in ("subprocess", "asyncio.subprocess") else ""
    if name == "create_subprocess_exec":
        given = (list(given),)
    elif name == "create_subprocess_shell":
        kept["shell"] = True
    elif name not in ("run", "call", "Popen") or not given:
        return function, given, named
    if type(given[0]) is list and given[0] and given[0][0] is None and runtime.sought:
        given = ([runtime.sought[-1], *given[0][1:]],)
    kept.setdefault("input", "" if kept.get("text") or kept.get("encoding") else b"")
    return subprocess.run, given[:1], {**kept, "check": True, "capture_output": True}
