"""Works out what the dynamic loader of glibc or of musl would load, without running anything."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import struct
from typing import Iterable, NamedTuple

from . import distributions, elf, musl
from .view import View

_CACHE_MAGIC = b"glibc-ld.so.cache1.1"
_PRELOAD = "/etc/ld.so.preload"
# These come first whenever their package is imported.
_FIRST = ("libtorch_global_deps.so", "_C.")


class Loaded(NamedTuple):
    """`how` is the rule that found it, and `rpath` what it passes on to its own dependencies."""

    path: str
    elf: elf.Elf
    how: str
    rpath: tuple[str, ...]

    @property
    def runpath(self) -> tuple[str, ...]:
        return _expanded(self.elf.runpath, self.path)


class Process:
    """The libraries of one process. A name that is loaded already is never searched for again."""

    def __init__(self, view: View) -> None:
        self.view, self.musl = view, musl_loader(view)
        self.by_name: dict[str, Loaded] = {}
        self._by_file: dict[str, Loaded] = {}
        self.missing: dict[str, str] = {}
        for path, how in preloads(view):
            with contextlib.suppress(elf.NotElfError):
                self.load(path, how)
        self.preloaded = self.files

    @property
    def files(self) -> list[Loaded]:
        return list(self._by_file.values())

    def load(self, path: str, how: str = "named") -> list[Loaded]:
        """The file and all that it needs, in the loader's order. Raises NotElfError for the file itself."""
        order = [self._admit(path, elf.read(self.view, path), how, self.view.once(_interpreter_rpath))]
        for each in order:
            for name in each.elf.needed:
                found = self.by_name.get(name) or self._search(name, each)
                if not found:
                    self.missing.setdefault(name, each.path)
                elif not any(found is other for other in order):
                    order.append(found)
        return order

    def load_all(self, paths: Iterable[str]) -> list[Loaded]:
        found = []
        for path in paths:
            with contextlib.suppress(elf.NotElfError):
                found += self.load(path)
        return found

    def _admit(self, path: str, file: elf.Elf, how: str, inherited: tuple[str, ...]) -> Loaded:
        if file.path not in self._by_file:
            self._by_file[file.path] = Loaded(path, file, how, _passed_on(self.view, file, path) + inherited)
            # musl knows a library only by the name under which it was searched for.
            self.by_name.setdefault(path if self.musl else file.soname or path, self._by_file[file.path])
        return self._by_file[file.path]

    def _search(self, name: str, needer: Loaded) -> Loaded | None:
        runpath = () if self.musl else needer.runpath
        for path, how in candidates(self.view, name, () if runpath else needer.rpath, runpath):
            with contextlib.suppress(elf.NotElfError):
                if elf.read(self.view, path).machine == needer.elf.machine:
                    self.by_name[name] = self._admit(path, elf.read(self.view, path), how, needer.rpath)
                    return self.by_name[name]
        return None


def _expanded(folders: list[str], path: str) -> tuple[str, ...]:
    return tuple(
        re.sub(r"\$(ORIGIN\b|\{ORIGIN\})", lambda _: os.path.dirname(path), folder) for folder in folders if folder
    )


def _passed_on(view: View, file: elf.Elf, path: str) -> tuple[str, ...]:
    """The folders of a file that count for its dependencies' dependencies too."""
    if musl_loader(view):
        return _expanded(musl.rpath(file), path)
    return () if file.runpath else _expanded(file.rpath, path)


def _interpreter_rpath(view: View) -> tuple[str, ...]:
    """Every extension inherits it. That is how conda's Python gets conda's libstdc++."""
    program = view.once(_interpreter)
    return _passed_on(view, program, program.path) if program else ()


def _interpreter(view: View) -> elf.Elf | None:
    for folder in view.python.path:
        prefix, _, name = folder.rpartition("/lib/")
        if view.files.is_file(folder + "/os.py"):
            with contextlib.suppress(elf.NotElfError):
                return elf.read(view, f"{prefix}/bin/{name}")
    return None


def musl_loader(view: View) -> str:
    """The path of musl's loader if it is the one that loads, or else empty. An image may have glibc's too."""
    return view.once(_musl_loader)


def _musl_loader(view: View) -> str:
    python = None if view.loader else view.once(_interpreter)
    return musl.loader(view, view.loader or (python and python.interpreter) or "")


def preloads(view: View) -> list[tuple[str, str]]:
    """The files that every process loads first, each with the setting behind it."""
    settings = {
        "LD_PRELOAD": view.env.get("LD_PRELOAD", ""),
        _PRELOAD: "" if musl_loader(view) else view.files.text(_PRELOAD),
    }
    named = [(name, how) for how, text in settings.items() for name in re.findall(r"[^:\s]+", text)]
    return [(path, how) for name, how in named for path, _ in list(candidates(view, name))[:1]]


def configured(view: View) -> dict[str, str]:
    """The folders that ldconfig would read, in its order, each with the file that lists it."""
    return view.once(_configured)


def _configured(view: View) -> dict[str, str]:
    found: dict[str, str] = {}
    seen = set()

    def read(file: str) -> None:
        seen.add(view.files.real(file))
        for line in (line.partition("#")[0].strip() for line in view.files.text(file).splitlines()):
            if line.startswith("/"):
                found.setdefault(view.files.real(line), file)
            for pattern in line.split()[1:] if line.startswith("include") else ():
                for other in view.files.glob(os.path.join(os.path.dirname(file), pattern)):
                    if view.files.real(other) not in seen:
                        read(other)

    if not musl_loader(view):
        read("/etc/ld.so.conf")
    return found


def cause(view: View, path: str, how: str) -> str:
    """`how`, with the file that put the library's folder in the cache."""
    file = configured(view).get(view.files.real(os.path.dirname(path)))
    return f"{how}, from {file}" if file and how == "ld.so.cache" else how


def library_path(view: View) -> list[str]:
    return [
        folder
        for folder in re.split("[:\n]" if musl_loader(view) else "[:;]", view.env.get("LD_LIBRARY_PATH", ""))
        if folder
    ]


def candidates(
    view: View, name: str, rpath: Iterable[str] = (), runpath: Iterable[str] = ()
) -> Iterable[tuple[str, str]]:
    """The files that the loader would try for `name`, each with the rule behind it."""
    if loader := musl_loader(view):
        yield from musl.candidates(view, loader, name, library_path(view), [*rpath, *runpath])
        return
    searches = (("RPATH", rpath), ("LD_LIBRARY_PATH", library_path(view)), ("RUNPATH", runpath))
    cached = [(*os.path.split(path), "ld.so.cache") for path in cache(view).get(name, [])]
    tried = itertools.chain(
        ((folder, name, how) for how, folders in searches for each in folders for folder in view.once(_within, each)),
        cached,
        ((folder, name, "a default folder") for each in default_folders(view) for folder in view.once(_within, each)),
    )
    by_path = ((*os.path.split(each), "its path") for each in _with_tokens(view, name))
    for folder, file, how in by_path if "/" in name else tried:
        if path := view.once(_file_in, folder, file):
            yield path, how


def _within(view: View, folder: str) -> list[str]:
    """Where the loader looks for one entry of a search path. Any server's CPU has the levels that are tried here."""
    found: list[str] = []
    for each in _with_tokens(view, folder):
        if view.files.is_folder(each + "/glibc-hwcaps"):
            found += (f"{each}/glibc-hwcaps/x86-64-v{level}" for level in (3, 2))
        found.append(each)
    return found


def _with_tokens(view: View, path: str) -> list[str]:
    """glibc before 2.37 calls any recent Intel CPU `haswell`."""
    if "$" not in path:
        return [path]
    own = next((each for each in default_folders(view) if "linux" in each or "64" in each), "/lib")
    path = re.sub(r"\$(LIB\b|\{LIB\})", lambda _: own[1:], path)
    machines = [view.python.machine, *["haswell"] * (view.python.machine == "x86_64" and "PLATFORM" in path)]
    return [re.sub(r"\$(PLATFORM\b|\{PLATFORM\})", each, path) for each in machines]


def _file_in(view: View, folder: str, name: str) -> str:
    return os.path.join(view.files.real(folder), name) if view.files.is_file(os.path.join(folder, name)) else ""


def default_folders(view: View) -> list[str]:
    return view.once(_default_folders)


def _default_folders(view: View) -> list[str]:
    """They are compiled into the loader, and follow from where its C library is: Debian's way, or Red Hat's."""
    if loader := musl_loader(view):
        return musl.default_folders(view, loader)
    multiarch, lib64 = ([f"/{each}", f"/usr/{each}"] for each in (f"lib/{view.python.multiarch}", "lib64"))
    if any(view.files.is_file(each + "/libc.so.6") for each in multiarch):
        return [*multiarch, "/lib", "/usr/lib"]
    if any(view.files.is_file(each + "/libc.so.6") for each in lib64):
        return lib64
    return [*multiarch, *lib64, "/lib", "/usr/lib"]


def cache(view: View) -> dict[str, list[str]]:
    return {} if musl_loader(view) else view.once(_cache)


def _cache(view: View) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    with contextlib.suppress(OSError, ValueError, struct.error):
        data = view.files.read("/etc/ld.so.cache")
        data = data[data.index(_CACHE_MAGIC) :]
        for number in range(struct.unpack_from("I", data, 20)[0]):
            name, path = (
                os.fsdecode(data[at : data.index(b"\0", at)])
                for at in struct.unpack_from("4xII", data, 48 + 24 * number)
            )
            found.setdefault(name, []).append(path)
    return found


def natives_of(view: View, consumer: str) -> list[str] | None:
    """The native files of a path, a package or an extension module, in a likely order of loading."""
    module = None if consumer.startswith("/") else view.find_module(consumer)
    if not module:
        return [consumer] if consumer.startswith("/") and view.files.is_file(consumer) else None
    below = (each for top in module.folders for each in view.files.walk(top))
    paths = [os.path.join(folder, name) for folder, names in below for name in names if ".so" in name]
    paths = [path for path in [*paths, module.origin or ""] if distributions.is_native(path)]
    return sorted(paths, key=lambda path: ([not os.path.basename(path).startswith(start) for start in _FIRST], path))


def torch_first(view: View) -> list[str]:
    """What `import torch` loads, in order. Its other libraries come through these, or on demand."""
    torch = view.find_module("torch")
    patterns = ("lib/libtorch_global_deps.so", "_C.*so")
    return [
        path for top in (torch.folders if torch else ()) for each in patterns for path in view.files.glob(each, top)
    ]


def after(view: View, consumers: Iterable[str]) -> Process:
    """A process that has imported these."""
    process = Process(view)
    for consumer in consumers:
        process.load_all(natives_of(view, consumer) or [])
    return process
