"""Imports a module, looks up attributes, and runs code."""

from __future__ import annotations

import functools
import importlib
import linecache
from typing import Sequence

from ..modules import Attribute, ModuleFacts


def execute(code: str, name: str) -> None:
    linecache.cache[name] = (len(code), None, code.splitlines(True), name)  # so that tracebacks show lines
    # A check's asserts must hold even in an image that sets PYTHONOPTIMIZE.
    exec(compile(code, name, "exec", dont_inherit=True, optimize=0), {"__name__": "__main__"})


def gather(module: str | None, attributes: Sequence[str], code: str | None) -> ModuleFacts:
    file, found = None, {}
    if module:
        imported = importlib.import_module(module)
        file = getattr(imported, "__file__", None)
        for path in attributes:
            try:
                value = functools.reduce(getattr, path.split("."), imported)
                found[path] = Attribute(True, type(value).__name__)
            except AttributeError as error:
                found[path] = Attribute(False, str(error))
    if code:
        try:
            execute(code, "<check>")
        except SystemExit as stop:
            if stop.code not in (None, 0):
                raise
            from ..exits import early_exit

            if cut := early_exit(code, "<check>", stop):
                raise RuntimeError(cut) from stop
    return ModuleFacts(str(file) if file else None, found)
