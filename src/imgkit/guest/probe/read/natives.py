"""Every native library in the image, and what each would miss if it were loaded."""

from __future__ import annotations

import contextlib
import os
import re
from typing import NamedTuple, Sequence

from .. import distributions, elf, linking, loader, owners
from ..loader import Loaded
from ..owners import Owner
from ..view import View

_NOT_THE_IMAGE = ("/proc", "/sys", "/dev")
_IN_SITE = re.compile(r"/(site|dist)-packages/")


class Native(NamedTuple):
    """What a file lacks, if something loads it. If nothing does, `unused` has the libraries that it would lack."""

    path: str
    owners: tuple[Owner, ...] = ()
    damaged: str = ""
    libraries: tuple[str, ...] = ()
    versions: tuple[str, ...] = ()
    symbols: tuple[str, ...] = ()
    unused: tuple[str, ...] = ()

    @property
    def package(self) -> str | None:
        """The name and version of the one that it came with."""
        return next((f"{each.name} {each.version}" for each in self.owners), None)


class Natives(NamedTuple):
    """`elsewhere` has each library that lies off the loader's path, with the file that needs it."""

    files: list[Native]
    elsewhere: dict[str, str]


def gather(view: View, supplied: Sequence[str], given: Sequence[str], vendor_folders: Sequence[str]) -> Natives:
    files, by_name = _find(view)
    is_vendors = linking.matcher(folder + "/*" for folder in vendor_folders)
    owned = owners.native_files(view)
    # What a program loads itself: an extension module, or a library that the image's author put there.
    roots = [
        path
        for path in files
        if (_is_extension(view, path) if _IN_SITE.search(path) else not (path in owned or is_vendors(path)))
        and "/lib-dynload/" not in path
    ]
    process = _Lenient(view, by_name, linking.matcher(supplied))
    process.load_all((loader.natives_of(view, "torch") or [])[:2])
    found: dict[str, Native] = {}
    for path in roots:
        try:
            order = process.load(path)
            for each in order:
                if each.elf.path not in found:
                    found[each.elf.path] = _judged(process, order, each, supplied, given, files)
        except elf.NotElfError as error:
            found[path] = Native(path, damaged=str(error))
    for path in (path for path in files if path not in found):
        found[path] = Native(path)
        with contextlib.suppress(elf.NotElfError):
            absent = (name for name in elf.read(view, path).needed if name not in by_name)
            found[path] = Native(path, unused=tuple(name for name in absent if not process.is_supplied(name)))
    return Natives([found[path]._replace(owners=tuple(owned.get(path, ()))) for path in files], process.elsewhere)


class _Lenient(loader.Process):
    """Takes a library from anywhere in the image, since a package may load it by its path beforehand."""

    def __init__(self, view: View, by_name: dict[str, list[str]], is_supplied: linking.Matcher) -> None:
        self._everywhere, self.is_supplied = by_name, is_supplied
        self.elsewhere: dict[str, str] = {}
        super().__init__(view)

    def _search(self, name: str, needer: Loaded) -> Loaded | None:
        found = super()._search(name, needer)
        if found or self.is_supplied(name):
            return found
        for path in self._everywhere.get(name, []):
            with contextlib.suppress(elf.NotElfError):
                self.by_name[name] = self._admit(path, elf.read(self.view, path), "elsewhere", ())
                self.elsewhere[path] = needer.path
                return self.by_name[name]
        return None


def _find(view: View) -> tuple[list[str], dict[str, list[str]]]:
    files: list[str] = []
    by_name: dict[str, list[str]] = {}
    for folder, names in view.files.walk("/", _NOT_THE_IMAGE):
        for name in (name for name in names if ".so" in name and distributions.is_native(name)):
            path = os.path.join(folder, name)
            if view.files.is_file(path):
                by_name.setdefault(name, []).append(path)
                if not view.files.is_link(path) and _starts_like_elf(view, path):
                    files.append(path)
    return files, by_name


def _starts_like_elf(view: View, path: str) -> bool:
    """A linker script is named like a library too."""
    with contextlib.suppress(OSError):
        return view.files.read(path, 4) == b"\x7fELF"
    return False


def _is_extension(view: View, path: str) -> bool:
    stem = os.path.basename(path).partition(".")[0]
    try:
        return path.endswith(".so") and "PyInit_" + stem in elf.read(view, path).symbols.defined
    except elf.NotElfError:
        return True


def _judged(
    process: _Lenient,
    order: list[Loaded],
    each: Loaded,
    supplied: Sequence[str],
    given: Sequence[str],
    files: list[str],
) -> Native:
    gaps = linking.gaps(process, order, [each], supplied, given)
    # Where a library is missing, so are its symbols.
    wanted = set(() if gaps.libraries else gaps.symbols)
    # Another library may have been loaded for all to see. Another copy of one that is linked cannot be.
    linked = {other.elf.soname or other.path for other in order}
    for path in files:
        if not wanted:
            break
        with contextlib.suppress(elf.NotElfError):
            other = elf.read(process.view, path)
            if other.soname not in linked:
                wanted = wanted - other.symbols.defined
    return Native(
        each.elf.path,
        libraries=tuple(name for name in each.elf.needed if name in gaps.libraries),
        versions=tuple(gaps.versions),
        symbols=tuple(linking.demangle(name) for name in sorted(wanted)),
    )
