"""What every package database gives."""

from __future__ import annotations

from typing import Callable, Dict, Iterable, Literal, NamedTuple

Kind = Literal["python", "conda", "system"]
Manager = Literal["python", "conda", "dpkg", "rpm", "apk"]


class Package(NamedTuple):
    """`where` is the folder of its environment, or else its manager.

    `source` is the package that it was built from, as dpkg writes it: `glibc`, or `bash (5.2-2)` with that one's
    version. `build` is conda's build string, or an RPM's module. `metadata` is a Python distribution's folder.
    """

    name: str
    version: str
    manager: Manager
    where: str
    arch: str = ""
    source: str = ""
    build: str = ""
    channel: str = ""
    metadata: str = ""

    @property
    def kind(self) -> Kind:
        return "python" if self.manager == "python" else "conda" if self.manager == "conda" else "system"


class DamagedError(Exception):
    """Names a database that cannot be read."""


# Each package, with the function that lists its paths. Most callers want those of few packages, or of none.
Database = Dict[Package, Callable[[], Iterable[str]]]
