"""All that a gatherer which only reads may know of an image: its files, its environment and its Python."""

from __future__ import annotations

import posixpath
from typing import Any, Callable, Mapping, NamedTuple, Sequence, TypeVar

from .files import Files

T = TypeVar("T")
_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class Python(NamedTuple):
    """`path` is its search path, and `suffixes` the endings of modules in the order in which it tries them."""

    version: str
    path: tuple[str, ...]
    multiarch: str
    suffixes: tuple[str, ...]

    @property
    def machine(self) -> str:
        return self.multiarch.partition("-")[0]

    @property
    def minor(self) -> str:
        """Such as 3.12."""
        return ".".join(self.version.split(".")[:2])


class Module(NamedTuple):
    """A namespace package has no `origin`, and a module of one file no `folders`."""

    origin: str | None
    folders: tuple[str, ...] = ()


def search_path(env: Mapping[str, str]) -> list[str]:
    """The folders in which a program is looked for. An engine gives a PATH to an image that has none."""
    return env.get("PATH", _PATH).split(":")


class View:
    """`loader` is the dynamic loader of the program in question, where that is not the image's Python."""

    def __init__(self, files: Files, env: Mapping[str, str], python: Python, loader: str = "") -> None:
        self.files, self.env, self.python, self.loader = files, env, python, loader
        self._known: dict[object, Any] = {}

    def once(self, reader: Callable[..., T], *arguments: object) -> T:
        """What `reader(view, *arguments)` returns, read one time for this image."""
        key = (reader, arguments)
        if key not in self._known:
            self._known[key] = reader(self, *arguments)
        found: T = self._known[key]
        return found

    def which(self, name: str) -> str:
        """The program that a name or a path would start. Empty if there is none."""
        folders = [""] if "/" in name else search_path(self.env)
        paths = (posixpath.join(self.files.real("."), folder, name) for folder in folders)
        return next((path for path in paths if self.files.is_file(path) and self.files.may_execute(path)), "")

    def find_module(self, name: str) -> Module | None:
        """What `import name` would load, by the search path alone."""
        found: Module | None = Module(None, self.python.path)
        for part in name.split("."):
            found = found and self._find(part, found.folders)
        return found

    def _find(self, name: str, folders: Sequence[str]) -> Module | None:
        portions = []
        for own in (posixpath.join(folder, name) for folder in folders):
            for stem, inside in ((own + "/__init__", (own,)), (own, ())):
                for suffix in self.python.suffixes:
                    if self.files.is_file(stem + suffix):
                        return Module(stem + suffix, inside)
            if self.files.is_folder(own):
                portions.append(own)
        return Module(None, tuple(portions)) if portions else None

    def package_folder(self, name: str) -> str | None:
        """The folder of a package, or the folder that holds a module of one file."""
        found = self.find_module(name)
        if found and found.folders:
            return found.folders[0]
        return posixpath.dirname(found.origin) if found and found.origin else None

    def locate(self, location: str) -> str | None:
        """A path, or package:NAME/path, as a path; None if the package is not there."""
        if not location.startswith("package:"):
            return location
        package, _, inner = location[len("package:") :].partition("/")
        folder = self.package_folder(package)
        return posixpath.join(folder, inner) if folder else None
