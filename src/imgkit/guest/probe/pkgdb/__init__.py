"""The packages in an image and the paths that each lists, from the databases of Python, conda, dpkg, rpm and apk.

A listed path may be gone, may be a folder, and may lead through a link.
"""

from __future__ import annotations

import re

from ..files import Files
from ..view import View
from . import apk, conda, dpkg, python, rpm
from .package import DamagedError, Database, Kind, Manager, Package

__all__ = [
    "DamagedError",
    "Database",
    "Kind",
    "Manager",
    "Package",
    "conda",
    "is_database",
    "outside_python",
    "python",
    "system",
]

_SYSTEM = (dpkg, rpm, apk)
_PATHS = re.compile("|".join(each.PATHS for each in (*_SYSTEM, conda)))


def is_database(path: str) -> bool:
    """Whether the readers of conda or of the system want this file."""
    return _PATHS.search(path) is not None


def system(files: Files, strict: bool = False) -> Database:
    """A damaged database has no packages, or with `strict` raises DamagedError."""
    found: Database = {}
    for manager in _SYSTEM:
        try:
            found.update(manager.read(files))
        except DamagedError:
            if strict:
                raise
    return found


def outside_python(view: View) -> Database:
    """The packages of the command's conda environments, and then the system's."""
    return view.once(_outside_python)


def _outside_python(view: View) -> Database:
    return {**conda.in_use(view), **system(view.files)}
