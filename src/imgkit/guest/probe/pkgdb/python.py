"""Python's distributions as a package database."""

from __future__ import annotations

import contextlib
import csv
import functools
import posixpath

from .. import distributions
from ..view import View
from .package import Database, Package


def read(view: View, name: str = "") -> Database:
    """All on Python's path in its order, or those of that name."""
    found: Database = {}
    for own_name, version, folder in distributions.installed(view, name):
        package = Package(own_name, version, "python", posixpath.dirname(folder), metadata=folder)
        found[package] = functools.partial(paths, view, folder)
    return found


def paths(view: View, folder: str) -> list[str]:
    """Its metadata is its own, also where its installer did not list that. A damaged list has nothing."""
    with contextlib.suppress(csv.Error):
        inside = (posixpath.join(folder, name) for name in view.files.names(folder))
        return list(dict.fromkeys([*distributions.recorded(view, folder), *inside]))
    return []
