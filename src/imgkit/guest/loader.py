"""Works out what glibc's loader would load, without running anything."""

from __future__ import annotations

import contextlib
import functools
import glob
import os
import re
import struct
import sysconfig
from typing import Iterable, NamedTuple

from . import distributions, elf
from .support import find_module, read_text

_CACHE_MAGIC = b"glibc-ld.so.cache1.1"
_TRIPLET = sysconfig.get_config_var("MULTIARCH") or ""
_DEFAULT = [f"/lib/{_TRIPLET}", f"/usr/lib/{_TRIPLET}", "/lib64", "/usr/lib64", "/lib", "/usr/lib", "/usr/local/lib"]
# These come first whenever their package is imported.
_FIRST = ("libtorch_global_deps.so", "_C.")


class Loaded(NamedTuple):
    """`how` is the rule that found it, and `rpath` what it passes on to its own dependencies."""

    path: str
    elf: elf.Elf
    how: str
    rpath: tuple[str, ...]


class Process:
    """The libraries of one process. A name that is loaded already is never searched for again."""

    def __init__(self) -> None:
        self.by_name: dict[str, Loaded] = {}
        self._by_file: dict[str, Loaded] = {}
        self.missing: dict[str, str] = {}
        for name in re.split(r"[:\s]+", os.environ.get("LD_PRELOAD", "") + " " + read_text("/etc/ld.so.preload")):
            with contextlib.suppress(elf.NotElfError):
                for path, _ in list(candidates(name))[:1]:
                    self.load(path, "LD_PRELOAD")
        self.preloaded = list(self._by_file.values())

    def load(self, path: str, how: str = "named") -> list[Loaded]:
        """The file and all that it needs, in the loader's order. Raises NotElfError for the file itself."""
        order = [self._admit(path, elf.read(path), how, ())]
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
            own = () if file.runpath else _expanded(file.rpath, path)
            self._by_file[file.path] = Loaded(path, file, how, own + inherited)
            self.by_name.setdefault(file.soname or path, self._by_file[file.path])
        return self._by_file[file.path]

    def _search(self, name: str, needer: Loaded) -> Loaded | None:
        runpath = _expanded(needer.elf.runpath, needer.path)
        for path, how in candidates(name, () if runpath else needer.rpath, runpath):
            with contextlib.suppress(elf.NotElfError):
                if elf.read(path).machine == needer.elf.machine:
                    self.by_name[name] = self._admit(path, elf.read(path), how, needer.rpath)
                    return self.by_name[name]
        return None


def _expanded(folders: list[str], path: str) -> tuple[str, ...]:
    return tuple(
        re.sub(r"\$(ORIGIN\b|\{ORIGIN\})", lambda _: os.path.dirname(path), folder) for folder in folders if folder
    )


def library_path() -> list[str]:
    return [folder for folder in re.split("[:;]", os.environ.get("LD_LIBRARY_PATH", "")) if folder]


def candidates(name: str, rpath: Iterable[str] = (), runpath: Iterable[str] = ()) -> Iterable[tuple[str, str]]:
    """The files that the loader would try for `name`, each with the rule behind it."""
    searches = (("RPATH", rpath), ("LD_LIBRARY_PATH", library_path()), ("RUNPATH", runpath))
    tried = [(os.path.join(folder, name), how) for how, folders in searches for folder in folders]
    tried += [(path, "ld.so.cache") for path in cache().get(name, [])]
    tried += [(os.path.join(folder, name), "a default folder") for folder in default_folders()]
    for path, how in [(name, "its path")] if "/" in name else tried:
        if os.path.isfile(path):
            yield os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path)), how


@functools.lru_cache(maxsize=None)
def default_folders() -> list[str]:
    """musl looks in /usr/local/lib by itself, and glibc only through its cache."""
    return _DEFAULT if glob.glob("/lib/ld-musl-*") else _DEFAULT[:-1]


@functools.lru_cache(maxsize=None)
def cache() -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    with contextlib.suppress(OSError, ValueError, struct.error), open("/etc/ld.so.cache", "rb") as file:
        data = file.read()
        data = data[data.index(_CACHE_MAGIC) :]
        for number in range(struct.unpack_from("I", data, 20)[0]):
            name, path = (
                os.fsdecode(data[at : data.index(b"\0", at)])
                for at in struct.unpack_from("4xII", data, 48 + 24 * number)
            )
            found.setdefault(name, []).append(path)
    return found


def natives_of(consumer: str) -> list[str] | None:
    """The native files of a path, a package or an extension module, in a likely order of loading."""
    spec = None if consumer.startswith("/") else find_module(consumer)
    if not spec:
        return [consumer] if consumer.startswith("/") and os.path.isfile(consumer) else None
    folders = spec.submodule_search_locations or []
    paths = [os.path.join(folder, name) for top in folders for folder, _, names in os.walk(top) for name in names]
    paths = [path for path in [*paths, spec.origin or ""] if distributions.is_native(path)]
    return sorted(paths, key=lambda path: ([not os.path.basename(path).startswith(start) for start in _FIRST], path))


def after(consumers: Iterable[str]) -> Process:
    """A process that has imported these."""
    process = Process()
    for consumer in consumers:
        process.load_all(natives_of(consumer) or [])
    return process
