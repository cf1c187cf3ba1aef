"""Follows imports from module to module through their sources, and finds those that would fail. Nothing is run."""

from __future__ import annotations

import posixpath
import re
import sys
from collections import deque
from typing import Callable, Iterator, NamedTuple

from . import module_source
from .module_source import ALWAYS, GUARDED, Import, Source
from .view import Module, View

_MOST_MODULES = 2500
# A build of Python may have these inside its program, as it may any whose name starts with _.
_BUILT_IN = {
    *("array", "atexit", "binascii", "builtins", "cmath", "errno", "faulthandler", "fcntl", "gc", "grp", "itertools"),
    *("marshal", "math", "mmap", "posix", "pwd", "pyexpat", "readline", "resource", "select", "sys", "syslog"),
    *("termios", "time", "unicodedata", "zlib", "zipimport"),
}
_BUILT_IN_BEFORE_3_13 = ("audioop", "nis", "ossaudiodev", "parser", "spwd")
_STANDARD = re.compile(r"/lib(64)?/python3[\d.]*t?/(?!(site|dist)-packages/)")


class Gap(NamedTuple):
    """The import in `importer` finds no `module`, or no `name` in it.

    Unless it `is_sure`, some code may make what the files lack. `chain` has the modules that led there.
    """

    importer: str
    line: int
    module: str
    name: str
    when: int
    is_sure: bool
    chain: tuple[str, ...]

    @property
    def wanted(self) -> str:
        return f"{self.module}.{self.name}" if self.name else self.module


class Reached(NamedTuple):
    path: str
    when: int
    chain: tuple[str, ...]


def is_installed(path: str) -> bool:
    return "-packages/" in path or ".egg/" in path


class Graph:
    """`enters` says of a module's file whether its own imports are followed, and `is_own` whether those in its
    functions are too. `reached` has every module that was found, but for the standard library's.
    """

    def __init__(
        self, view: View, enters: Callable[[str], bool], is_own: Callable[[str], bool] = lambda _: False
    ) -> None:
        self._view, self._enters, self._is_own = view, enters, is_own
        self.reached: dict[str, Reached] = {}
        self.sources: dict[str, Source] = {}
        self._gaps: list[Gap] = []
        self._waiting: deque[tuple[str, Source, Reached]] = deque()

    def add_source(self, path: str, source: Source, when: int = ALWAYS) -> None:
        """Of a program's main module."""
        self.reached["__main__"] = Reached(path, when, ())
        self._waiting.append(("__main__", source, self.reached["__main__"]))
        self._work()

    def add_module(self, name: str, names: tuple[str, ...] = (), when: int = ALWAYS) -> None:
        self._import(Import(name, names, when, 0), Reached("", when, ()))
        self._work()

    def _work(self) -> None:
        while self._waiting and len(self.sources) < _MOST_MODULES:
            name, source, reached = self._waiting.popleft()
            self.sources[name] = source
            for each in source.imports:
                if each.when != GUARDED:
                    self._import(each._replace(when=max(each.when, reached.when)), reached)

    def _import(self, wanted: Import, by: Reached) -> None:
        def gap(module: str, name: str, is_sure: bool) -> None:
            self._gaps.append(Gap(by.path, wanted.line, module, name, wanted.when, is_sure, by.chain))

        parts, above = wanted.module.split("."), None
        for name in (".".join(parts[: count + 1]) for count in range(len(parts))):
            found = self._find(name)
            if _is_standard(self._view, name, found):
                return
            if not found:
                if not above or above.folders:  # a module of one file has only such submodules as it makes
                    gap(name, "", not (above and self._source(name.rpartition(".")[0], above).arranges))
                return
            self._reach(name, found, wanted.when, by)
            above = found
        assert above
        for name in wanted.names:
            if submodule := above.folders and self._find(f"{wanted.module}.{name}"):
                self._reach(f"{wanted.module}.{name}", submodule, wanted.when, by)
            elif name != "*" and not name.startswith("__") and name not in self._source(wanted.module, above).defines:
                gap(wanted.module, name, not self._may_have(wanted.module, name, set()))

    def _find(self, name: str) -> Module | None:
        return self._view.once(_find, name)

    def _source(self, name: str, module: Module) -> Source:
        if not module.origin:
            return Source(makes_names=False, arranges=False)
        return module_source.read(self._view, module.origin, name, self._is_own(module.origin))

    def _reach(self, name: str, module: Module, when: int, by: Reached) -> None:
        if module.origin and (name not in self.reached or when < self.reached[name].when):
            self.reached[name] = Reached(module.origin, when, (*by.chain, name))
            if self._enters(module.origin):
                self._waiting.append((name, self._source(name, module), self.reached[name]))

    def _may_have(self, module: str, name: str, seen: set[str]) -> bool:
        found = self._find(module)
        if not found or _is_standard(self._view, module, found):
            return True
        seen.add(module)
        source = self._source(module, found)
        stars = (each for each in source.stars if each not in seen)
        return source.makes_names or name in source.defines or any(self._may_have(each, name, seen) for each in stars)

    def gaps(self) -> Iterator[Gap]:
        """Whether one is sure depends on all that was reached, since one module may prepare the ground for another."""
        for gap in self._gaps:
            yield gap._replace(is_sure=gap.is_sure and not self._is_made(gap))

    def _is_made(self, gap: Gap) -> bool:
        top, _, below = gap.wanted.partition(".")
        if not below:
            extenders = [name for name, source in self.sources.items() if source.extends_path]
            return any(self._may_bring(name, top) for name in [*extenders, *self._unread_extenders()])
        last = re.escape(gap.wanted.rpartition(".")[2])
        sign = re.compile(rf"""\.{last} *=[^=]|['"]{last}['"]""" if gap.name else r"sys\.modules\[.*\] *=|meta_path")
        kin = (each.path for name, each in self.reached.items() if name.partition(".")[0] == top)
        return any(sign.search(self._view.files.text(path)) for path in kin if path.endswith(".py"))

    def _unread_extenders(self) -> Iterator[str]:
        for name, each in self.reached.items():
            if name not in self.sources and "." not in name and self._source(name, Module(each.path)).extends_path:
                yield name

    def _may_bring(self, extender: str, top: str) -> bool:
        """A package puts only folders of its own on the path. The application may put any."""
        if not is_installed(self.reached[extender].path):
            return True
        package = self._find(extender.partition(".")[0])
        walked = (pair for folder in (package.folders if package else ()) for pair in self._view.files.walk(folder))
        return any(posixpath.basename(folder) == top or f"{top}.py" in names for folder, names in walked)


def _find(view: View, name: str) -> Module | None:
    return view.find_module(name)


def _is_standard(view: View, name: str, found: Module | None) -> bool:
    """Of a name with no dot."""
    if "." in name or (found and found.origin):
        return bool(found and found.origin and _STANDARD.search(found.origin))
    if name in _BUILT_IN or (name.startswith("_") and not found):
        return True
    if name in _BUILT_IN_BEFORE_3_13:
        return not re.match(r"3\.(1[3-9]|[2-9]\d)", view.python.version)
    if name == "distutils":  # setuptools brings its own, through a .pth file
        return bool(view.once(_find, "_distutils_hack"))
    # Where the standard library is an archive, this Python's list must do.
    return not view.once(_find, "os") and name in getattr(sys, "stdlib_module_names", (name,))
