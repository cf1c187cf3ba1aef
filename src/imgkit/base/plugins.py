"""The kinds of steps, checks, rules and platforms: imgkit's own, and what other packages add through entry points."""

import functools
import importlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

from imgkit.base.errors import UsageError

T = TypeVar("T")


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

    def __getitem__(self, name: str) -> T:
        return self.own[name] if name in self.own else self._added[name]

    def __iter__(self) -> Iterator[str]:
        return iter((*self.own, *self._added))

    def __len__(self) -> int:
        return len(self.own) + len(self._added)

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
            except Exception as error:
                raise UsageError(
                    f"the package {package} cannot add '{point.name}' to {self._group}: {error}",
                    advice=f"Upgrade or uninstall {package}.",
                ) from error
        return added
