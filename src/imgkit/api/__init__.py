"""What the commands do, as functions. The names in __init__.pyi are the public Python interface.

Nothing here prints or exits. An expected failure raises an ImgkitError, whose `exit_code` is the command's.
Each name is imported at its first use, so that a command loads only the modules that it needs.
"""

import ast
import importlib
from pathlib import Path

_STUB = ast.parse(Path(__file__).with_suffix(".pyi").read_bytes())
_MODULE_OF = {each.name: line.module for line in _STUB.body if isinstance(line, ast.ImportFrom) for each in line.names}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(importlib.import_module(_MODULE_OF[name]), name)


def __dir__() -> list[str]:
    return __all__
