"""Installed packages whose name matches."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase
from typing import Iterable

from .. import pkgdb
from ..distributions import canonical
from ..pkgdb import Package
from ..view import View

_METADATA = re.compile(r"/([^/-]+)[^/]*\.(?:dist|egg)-info(?:/|$)")


def gather(view: View, name: str, kind: str | None) -> list[Package]:
    """Those of that kind, or else of the first kind that has any. Raises DamagedError if it cannot tell."""
    readers = {
        "python": lambda: pkgdb.python.read(view, "" if "*" in name else name),
        "conda": lambda: pkgdb.conda.in_use(view),
        "system": lambda: pkgdb.system(view.files, strict=True),
    }
    for own_kind in [kind] if kind else readers:
        named = {each: paths for each, paths in readers[own_kind]().items() if _matches(each.name, name)}
        found = [each for each in named if kind or own_kind == "python" or not _is_for_python(each, named[each]())]
        if found:
            return found
    return []


def _matches(name: str, pattern: str) -> bool:
    return fnmatchcase(canonical(name), canonical(pattern))


def _is_for_python(package: Package, paths: Iterable[str]) -> bool:
    """Python's word counts for it: conda still lists a numpy that pip removed, or that another Python has."""
    return any(canonical(found[1]) == canonical(package.name) for found in map(_METADATA.search, paths) if found)
