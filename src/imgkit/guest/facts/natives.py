"""Every native library in the image, and what each would miss if it were loaded."""

from __future__ import annotations

import contextlib
import os
import re

from .. import distributions, elf, linking, loader, owners
from ..loader import Loaded
from ..support import Json

_NOT_THE_IMAGE = ("/proc", "/sys", "/dev")
_IN_SITE = re.compile(r"/(site|dist)-packages/")


def gather(supplied: list[str], given: list[str], vendor_folders: list[str]) -> Json:
    files, by_name = _find()
    is_vendors = linking.matcher(folder + "/*" for folder in vendor_folders)
    owned = owners.native_files()
    # What a program loads itself: an extension module, or a library that the image's author put there.
    roots = [
        path
        for path in files
        if (_is_extension(path) if _IN_SITE.search(path) else not (path in owned or is_vendors(path)))
        and "/lib-dynload/" not in path
    ]
    process = _Lenient(by_name, linking.matcher(supplied))
    process.load_all((loader.natives_of("torch") or [])[:2])
    gaps: dict[str, Json] = {}
    for path in roots:
        try:
            order = process.load(path)
            for each in order:
                if each.elf.path not in gaps:
                    gaps[each.elf.path] = _gaps(process, order, each, supplied, given)
        except elf.NotElfError as error:
            gaps[path] = {"damaged": str(error)}
    _excuse_symbols(gaps, files)
    for path in (path for path in files if path not in gaps):
        with contextlib.suppress(elf.NotElfError):
            absent = [name for name in elf.read(path).needed if name not in by_name and not process.is_supplied(name)]
            gaps[path] = {"unused": absent}
    found = [{"path": path, "owners": owned.get(path, []), **gaps.get(path, {})} for path in files]
    return {"files": found, "elsewhere": process.elsewhere}


class _Lenient(loader.Process):
    """Takes a library from anywhere in the image, since a package may load it by its path beforehand."""

    def __init__(self, by_name: dict[str, list[str]], is_supplied: linking.Matcher) -> None:
        self._everywhere, self.is_supplied = by_name, is_supplied
        self.elsewhere: dict[str, str] = {}
        super().__init__()

    def _search(self, name: str, needer: Loaded) -> Loaded | None:
        found = super()._search(name, needer)
        if found or self.is_supplied(name):
            return found
        for path in self._everywhere.get(name, []):
            with contextlib.suppress(elf.NotElfError):
                self.by_name[name] = self._admit(path, elf.read(path), "elsewhere", ())
                self.elsewhere[path] = needer.path
                return self.by_name[name]
        return None


def _find() -> tuple[list[str], dict[str, list[str]]]:
    files: list[str] = []
    by_name: dict[str, list[str]] = {}
    for folder, folders, names in os.walk("/"):
        folders[:] = sorted(name for name in folders if os.path.join(folder, name) not in _NOT_THE_IMAGE)
        for name in sorted(name for name in names if ".so" in name and distributions.is_native(name)):
            path = os.path.join(folder, name)
            if os.path.isfile(path):
                by_name.setdefault(name, []).append(path)
                if not os.path.islink(path) and _starts_like_elf(path):
                    files.append(path)
    return files, by_name


def _starts_like_elf(path: str) -> bool:
    """A linker script is named like a library too."""
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return file.read(4) == b"\x7fELF"
    return False


def _is_extension(path: str) -> bool:
    stem = os.path.basename(path).partition(".")[0]
    try:
        return path.endswith(".so") and "PyInit_" + stem in elf.read(path).symbols.defined
    except elf.NotElfError:
        return True


def _gaps(process: _Lenient, order: list[Loaded], each: Loaded, supplied: list[str], given: list[str]) -> Json:
    found = linking.gaps(process, order, [each], supplied, given)
    own = [name for name in each.elf.needed if name in found.libraries]
    # Where a library is missing, so are its symbols.
    symbols = [] if found.libraries else list(found.symbols)
    linked = {other.elf.soname or other.path: other.elf.path for other in order}
    return {"libraries": own, "versions": list(found.versions), "symbols": symbols, "linked": linked}


def _excuse_symbols(gaps: dict[str, Json], files: list[str]) -> None:
    """Another library may have been loaded for all to see. Another copy of one that is linked cannot be."""
    for gap in gaps.values():
        linked = gap.pop("linked", {})
        wanted = set(gap.get("symbols", ()))
        for path in files:
            if not wanted:
                break
            with contextlib.suppress(elf.NotElfError):
                if elf.read(path).soname not in linked:
                    wanted -= elf.read(path).symbols.defined
        gap["symbols"] = [linking.demangle(name) for name in sorted(wanted)]
