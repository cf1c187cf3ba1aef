"""The database of Debian and Ubuntu. A distroless image has a file for each package in status.d instead."""

from __future__ import annotations

import functools
from typing import Iterator

from ..distributions import header
from ..files import Files
from .package import Database, Package

PATHS = r"^/var/lib/dpkg/(?:status|status\.d/[^/]+|info/[^/]+\.list)$"
_STATUS, _INFO, _DISTROLESS = "/var/lib/dpkg/status", "/var/lib/dpkg/info", "/var/lib/dpkg/status.d"
_SUMS = ".md5sums"


def read(files: Files) -> Database:
    """A package that is installed for several architectures is one package."""
    singles = files.glob("*", _DISTROLESS)
    lists: dict[str, list[str]] = {}
    for path in [f"{_INFO}/{name}" for name in files.names(_INFO)] + singles:
        stem, _, ending = path.rpartition("/")[2].rpartition(".")
        if ending == "list" or (path.endswith(_SUMS) and path.startswith(_DISTROLESS)):
            lists.setdefault(stem.partition(":")[0], []).append(path)
    found: Database = {}
    for path in (_STATUS, *(path for path in singles if not path.endswith(_SUMS))):
        for entry in files.text(path).split("\n\n"):
            name = header(entry, "Package")
            if name and not header(entry, "Status").endswith((" not-installed", " config-files")):
                package = Package(name, header(entry, "Version"), "dpkg", "dpkg", source=header(entry, "Source"))
                found[package] = functools.partial(_paths, files, lists.get(name, []))
    return found


def _paths(files: Files, lists: list[str]) -> Iterator[str]:
    for path in lists:
        lines = filter(None, files.text(path).split("\n"))
        yield from ("/" + line.partition("  ")[2] for line in lines) if path.endswith(_SUMS) else lines
