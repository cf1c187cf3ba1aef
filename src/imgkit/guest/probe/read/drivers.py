"""Copies of a driver's library that the loader would take before the one that the host brings."""

from __future__ import annotations

import contextlib
import posixpath
import re
from typing import TYPE_CHECKING, Iterator, Mapping, NamedTuple, Sequence

from .. import elf, linking, loader
from ..loader import Loaded
from ..view import View

if TYPE_CHECKING:
    from ..tables import Driver

_STUBS, _COMPAT = re.compile(r"/(stubs?|devlib)/"), re.compile(r"/compat/")


class Hiding(NamedTuple):
    """`kind` is stub, compat or copy. `how` is the setting that puts it first, and `needer` the file with that one."""

    name: str
    path: str
    real: str
    kind: str
    how: str
    needer: str

    @property
    def setting(self) -> str:
        return f"the {self.how} of {self.needer}" if self.needer else self.how


def hiding(
    view: View,
    drivers: Sequence[Driver],
    loaded: list[Loaded],
    by_name: Mapping[str, Sequence[str]],
    vendor_folders: Sequence[str],
) -> list[Hiding]:
    found: dict[tuple[str, str], Hiding] = {}
    for driver in drivers:
        hosts = {view.files.real(each.replace("$MULTIARCH", view.python.multiarch)) for each in driver.folders}
        for name in driver.files:
            for needer in (None, *(each for each in loaded if name in each.elf.needed)):
                path, how = next(_before_the_host(view, name, needer, hosts), ("", ""))
                kind = path and _kind(view, path, driver, by_name, vendor_folders)
                if kind:
                    by = needer.elf.path if needer and how in ("RPATH", "RUNPATH") else ""
                    found.setdefault((name, path), Hiding(name, path, view.files.real(path), kind, how, by))
    return list(found.values())


def _before_the_host(view: View, name: str, needer: Loaded | None, hosts: set[str]) -> Iterator[tuple[str, str]]:
    """A container runtime mounts the driver in one of `hosts`, and runs ldconfig. So the cache is not what counts."""
    for path, how in loader.preloads(view):
        if _soname(view, path) == name:
            yield path, how
    runpath = needer.runpath if needer else ()
    rpath = needer.rpath if needer and not runpath else ()
    searched = (("RPATH", rpath), ("LD_LIBRARY_PATH", loader.library_path(view)), ("RUNPATH", runpath))
    cached = [*loader.configured(view).items(), *((each, "a default folder") for each in loader.default_folders(view))]
    for folder, how in [*((folder, how) for how, folders in searched for folder in folders), *cached]:
        path = posixpath.join(folder, name)
        if view.files.real(folder) in hosts:
            # ldconfig points a link at the host's file, and leaves any other file where it is.
            if "/" + view.python.multiarch in folder and _soname(view, path) and not view.files.is_link(path):
                yield path, how
            return
        # ldconfig also makes the link that a file's soname asks for.
        unlinked = view.files.glob(name.partition(".so")[0] + ".so*", folder) if (folder, how) in cached else []
        if _soname(view, path):
            yield path, how
        yield from ((each, how) for each in unlinked if _soname(view, each) == name)


def _soname(view: View, path: str) -> str:
    """Empty for what is no library, such as the empty files that a committed GPU container keeps."""
    with contextlib.suppress(elf.NotElfError):
        return elf.read(view, path).soname or posixpath.basename(path)
    return ""


def _kind(
    view: View, path: str, driver: Driver, by_name: Mapping[str, Sequence[str]], vendor_folders: Sequence[str]
) -> str:
    real = view.files.real(path)
    if _STUBS.search(path) or _STUBS.search(real):
        return "stub"
    if _COMPAT.search(path) or _COMPAT.search(real):
        return "compat"
    size = _size(view, real)
    stubs = [
        each for each in by_name.get(posixpath.basename(path).partition(".so")[0] + ".so", ()) if _STUBS.search(each)
    ]
    if any(_size(view, each) == size and view.files.read(each) == view.files.read(real) for each in stubs):
        return "stub"
    # A toolkit may have a real library of this name, as those do that imitate CUDA.
    if linking.matcher(folder + "/*" for folder in vendor_folders)(real) and not real.startswith("/usr/local/cuda"):
        return ""
    return "stub" if size < driver.least_bytes else "copy"


def _size(view: View, path: str) -> int:
    status = view.files.status(path)
    return status.size if status else 0
