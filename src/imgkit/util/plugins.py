"""The kinds of steps, checks, rules and platforms: imgkit's own, and what other packages add through entry points."""

import functools
import hashlib
import importlib
import itertools
import json
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from imgkit.util.errors import UsageError

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

T = TypeVar("T")
_COMPILED = (".so", ".pyd", ".dylib")


class OneModuleEach(Mapping[str, T]):
    """The kinds of a package, each imported from the module of its name only when it is asked for.

    `attributes` says what each is called in its module.
    """

    def __init__(self, package: str, attributes: Mapping[str, str]) -> None:
        self._package, self._attributes = package, attributes

    def __getitem__(self, name: str) -> T:
        attribute = self._attributes[name]
        kind: T = getattr(importlib.import_module(f"{self._package}.{name.replace('-', '_')}"), attribute)
        return kind

    def __contains__(self, name: object) -> bool:
        return name in self._attributes

    def __iter__(self) -> Iterator[str]:
        return iter(self._attributes)

    def __len__(self) -> int:
        return len(self._attributes)


class Kinds(Mapping[str, T]):
    """imgkit's own, and those in the entry point group `imgkit.GROUP`, by name.

    Looking through the installed packages is slow, so asking for one of imgkit's own never does it.
    `accept` gets an entry point's name and object, and returns the kind or raises TypeError.
    """

    def __init__(self, group: str, own: Mapping[str, T], accept: Callable[[str, Any], T]) -> None:
        self.own, self._group, self._accept = own, f"imgkit.{group}", accept
        self._points: dict[str, EntryPoint] = {}
        self._code_hashes: dict[str, str] = {}

    def __getitem__(self, name: str) -> T:
        return self.own[name] if name in self.own else self._added[name]

    def __iter__(self) -> Iterator[str]:
        return iter((*self.own, *self._added))

    def __len__(self) -> int:
        return len(self.own) + len(self._added)

    def code_hash(self, name: str) -> str:
        """A hash of the package that adds this kind, so that no result outlives its code. Empty for imgkit's own."""
        if name in self.own or name not in self._added:
            return ""
        if name not in self._code_hashes:
            self._code_hashes[name] = _code_hash(self._points[name])
        return self._code_hashes[name]

    @functools.cached_property
    def _added(self) -> dict[str, T]:
        from importlib.metadata import entry_points

        added: dict[str, T] = {}
        for point in entry_points(group=self._group):
            package = point.dist.name if point.dist else point.module
            try:
                if point.name in self.own or point.name in added:
                    raise TypeError("that name is taken")
                added[point.name] = self._accept(point.name, point.load())
                self._points[point.name] = point
            except Exception as error:
                raise UsageError(
                    f"the package {package} cannot add '{point.name}' to {self._group}: {error}",
                    advice=f"Upgrade or uninstall {package}.",
                ) from error
        return added


def _code_hash(point: "EntryPoint") -> str:
    """The same wherever the package is installed. Compiled code differs by CPU, so the version stands for it."""
    version = point.dist.version if point.dist else ""
    try:
        contents = {
            name.partition(".")[0] if path.suffix in _COMPILED else name: (
                version if path.suffix in _COMPILED else hashlib.sha256(path.read_bytes()).hexdigest()
            )
            for name, path in _files(point).items()
        }
    except OSError as error:
        raise UsageError(f"cannot read {error.filename}, of the plugin {point.module}: {error.strerror}") from None
    return hashlib.sha256(json.dumps(contents, sort_keys=True).encode()).hexdigest()


def _files(point: "EntryPoint") -> dict[str, Path]:
    """Those of the entry point's outermost package, data too, and the other modules that its distribution installs."""
    names = itertools.accumulate(point.module.split("."), "{}.{}".format)
    # A namespace package has no file, and other distributions share it.
    name, top = next((each, file) for each in names if (file := getattr(sys.modules.get(each), "__file__", None)))
    file = Path(top)
    root = file.parents[name.count(".") + (file.stem == "__init__")]
    paths = list(file.parent.rglob("*")) if file.stem == "__init__" else [file]
    found = {path.relative_to(root).as_posix(): path for path in paths}
    # An editable install lists only a finder, which holds this machine's paths.
    listed = (each for each in (point.dist and point.dist.files) or () if "editable" not in each.parts[0])
    found |= {each.as_posix(): Path(each.locate()) for each in listed if each.suffix == ".py"}
    return {name: path for name, path in found.items() if path.is_file() and not _is_leftover(name)}


def _is_leftover(name: str) -> bool:
    """Of Python, an editor or a tool."""
    return name.endswith(("~", ".pyc")) or any(part.startswith((".", "__pycache__")) for part in name.split("/"))
