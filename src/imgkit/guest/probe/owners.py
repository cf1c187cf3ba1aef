"""Which package each native library came from."""

from __future__ import annotations

from typing import Iterable, NamedTuple

from . import distributions, pkgdb
from .view import View


class Owner(NamedTuple):
    """`kind` is wheel, conda or system."""

    kind: str
    name: str
    version: str


def listed(view: View) -> list[tuple[str, Owner]]:
    """Each native library as a package lists it, with that package."""
    return view.once(_listed)


def _listed(view: View) -> list[tuple[str, Owner]]:
    found = []
    # Only the lines of a RECORD that may be libraries are parsed, since torch's alone has ten thousand.
    for each in distributions.installed(view):
        owner = Owner("wheel", each.name, each.version)
        paths = distributions.recorded(view, each.folder, containing=".so")
        found += [(path, owner) for path in paths if distributions.is_native(path)]
    return found + _libraries(pkgdb.outside_python(view))


def _libraries(database: pkgdb.Database) -> list[tuple[str, Owner]]:
    return [
        (path, Owner(package.kind, package.name, package.version))
        for package, paths in database.items()
        for path in paths()
        if ".so" in path and distributions.is_native(path)
    ]


def of_wheels(view: View) -> dict[str, list[str]]:
    """The native libraries of each Python distribution, as it lists them."""
    found: dict[str, list[str]] = {}
    for path, owner in listed(view):
        if owner.kind == "wheel":
            found.setdefault(owner.name, []).append(path)
    return found


def native_files(view: View) -> dict[str, list[Owner]]:
    """The owners of each native library, by its real path. A -dev package's link does not make it one."""
    return view.once(_native_files)


def _native_files(view: View) -> dict[str, list[Owner]]:
    return _by_real_path(view, listed(view))


def with_conda(view: View, prefixes: Iterable[str]) -> dict[str, list[Owner]]:
    """`native_files`, with those of conda environments that the command does not use."""
    used = {package.where for package in pkgdb.conda.in_use(view)}
    others = (pkgdb.conda.read(view.files, prefix) for prefix in prefixes if prefix not in used)
    return {**_by_real_path(view, (pair for each in others for pair in _libraries(each))), **native_files(view)}


def _by_real_path(view: View, libraries: Iterable[tuple[str, Owner]]) -> dict[str, list[Owner]]:
    found: dict[str, list[Owner]] = {}
    for path, owner in libraries:
        if owner.kind == "wheel" or not view.files.is_link(path):
            found.setdefault(view.files.real(path), []).append(owner)
    return found
