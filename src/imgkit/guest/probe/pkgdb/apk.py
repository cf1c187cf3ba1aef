"""The database of Alpine and Wolfi: a paragraph for each package, with a letter and a colon before each value."""

from __future__ import annotations

import functools
import posixpath
from typing import Iterator

from ..distributions import header
from ..files import Files
from .package import Database, Package

PATHS = r"^(?:/usr)?/lib/apk/db/installed$"


def read(files: Files) -> Database:
    found: Database = {}
    for entry in (files.text("/lib/apk/db/installed") or files.text("/usr/lib/apk/db/installed")).split("\n\n"):
        name, version, arch, origin = (header(entry, letter) for letter in "PVAo")
        if name:
            package = Package(name, version, "apk", "apk", arch, "" if origin == name else origin)
            found[package] = functools.partial(_paths, entry)
    return found


def _paths(entry: str) -> Iterator[str]:
    folder = ""
    for line in entry.split("\n"):
        if line.startswith("F:"):
            folder = line[2:]
        elif line.startswith("R:"):
            yield posixpath.join("/", folder, line[2:])
