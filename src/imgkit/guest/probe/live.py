"""The image as this process sees it."""

from __future__ import annotations

import importlib.machinery
import os
import sys

from .files import LiveRoot
from .view import Module, Python, View


class Live(View):
    def __init__(self) -> None:
        suffixes = (*importlib.machinery.EXTENSION_SUFFIXES, ".py", ".pyc")
        multiarch = getattr(sys.implementation, "_multiarch", "")
        super().__init__(LiveRoot(), os.environ, Python(sys.version.split()[0], tuple(sys.path), multiarch, suffixes))

    def find_module(self, name: str) -> Module | None:
        """The interpreter is asked, since an editable install adds a finder and no folder to the search path."""
        from ..support import find_module

        spec = find_module(name)
        if not spec:
            return None
        return Module(spec.origin if spec.has_location else None, tuple(spec.submodule_search_locations or ()))
