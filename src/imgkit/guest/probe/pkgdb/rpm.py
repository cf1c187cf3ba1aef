"""The database of Red Hat, Fedora, openEuler and SUSE: each package's header, in one of three kinds of file."""

from __future__ import annotations

import contextlib
import itertools
import struct
from typing import Iterator

from ..files import Files
from . import rpm_backends
from .package import DamagedError, Database, Package

PATHS = r"^/(?:usr/lib/sysimage|var/lib|usr/share)/rpm/(?:rpmdb\.sqlite(?:-wal)?|Packages(?:\.db)?)$"
# The newest come first, since a migration may leave the older file behind.
_FOLDERS = ("/usr/lib/sysimage/rpm", "/var/lib/rpm", "/usr/share/rpm")
_NAMES = ("rpmdb.sqlite", "Packages.db", "Packages")
_NAME, _VERSION, _RELEASE, _EPOCH, _ARCH, _SOURCE_RPM, _MODULE = 1000, 1001, 1002, 1003, 1022, 1044, 5096
_FILE_STATES, _FILE_FLAGS, _DIR_INDEXES, _BASE_NAMES, _DIR_NAMES = 1029, 1037, 1116, 1117, 1118
_GHOST = 1 << 6
_DAMAGE = (OSError, ValueError, LookupError, TypeError, struct.error)


def read(files: Files) -> Database:
    """Raises DamagedError, and gives no part of such a database."""
    for path in filter(files.is_file, map("/".join, itertools.product(_FOLDERS, _NAMES))):
        try:
            log = files.read(path + "-wal") if files.is_file(path + "-wal") else b""
            headers = list(map(_Header, rpm_backends.headers(files.read(path), log)))
            # rpm keeps the keys that it trusts as packages of this name.
            found: Database = {each.package(): each.paths for each in headers if each.text(_NAME) != "gpg-pubkey"}
        except _DAMAGE as error:
            raise DamagedError(f"rpm's database {path} cannot be read: {error}") from None
        if found:
            return dict(sorted(found.items(), key=lambda pair: pair[0]))
    return {}


class _Header:
    """An index of tags, and then their values. What rpm changed at installation stands later in the index."""

    def __init__(self, blob: bytes) -> None:
        count, size = struct.unpack_from(">II", blob)
        self._blob, start = blob, 8 + 16 * count
        if start + size > len(blob):
            raise ValueError("a header is cut short")
        self._tags = {tag: (start + at, items) for tag, _, at, items in struct.iter_unpack(">4I", blob[8:start])}

    def package(self) -> Package:
        epoch = "".join(f"{number}:" for number in self._numbers(_EPOCH, "I"))
        version = f"{epoch}{self.text(_VERSION)}-{self.text(_RELEASE)}"
        name, *rest = self.text(_SOURCE_RPM).rsplit(".", 2)[0].rsplit("-", 2)
        source = f"{name} ({'-'.join(rest)})" if rest else ""
        return Package(self.text(_NAME), version, "rpm", "rpm", self.text(_ARCH), source, self.text(_MODULE))

    def paths(self) -> Iterator[str]:
        """Less those that rpm did not write: what --nodocs left out, and the "ghosts" that a program makes later."""
        with contextlib.suppress(*_DAMAGE):
            folders, names = self._texts(_DIR_NAMES), self._texts(_BASE_NAMES)
            states = self._numbers(_FILE_STATES, "B") or (0,) * len(names)
            rows = zip(self._numbers(_DIR_INDEXES, "I"), names, self._numbers(_FILE_FLAGS, "I"), states)
            yield from (folders[at] + name for at, name, flags, state in rows if not (state or flags & _GHOST))

    def text(self, tag: int) -> str:
        at, items = self._tags.get(tag, (0, 0))
        return self._blob[at : self._blob.index(b"\0", at)].decode(errors="replace") if items else ""

    def _texts(self, tag: int) -> list[str]:
        at, items = self._tags.get(tag, (0, 0))
        return [each.decode(errors="surrogateescape") for each in self._blob[at:].split(b"\0", items)[:items]]

    def _numbers(self, tag: int, form: str) -> tuple[int, ...]:
        at, items = self._tags.get(tag, (0, 0))
        return struct.unpack_from(f">{items}{form}", self._blob, at)
