"""One layer's facts, in one file: what was kept of its files, then the index, then where the index starts."""

import copy
import json
import os
import struct
import tempfile
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import IO, TypeVar

import zstandard

from imgkit.image import retention
from imgkit.image.entries import Entry
from imgkit.util import serialization
from imgkit.util.errors import UsageError

T = TypeVar("T")
_TRAILER = struct.Struct("<Q")
_BYTES = "bytes"


class UnkeptError(OSError):
    """The layer has to be fetched again for this."""


class Layer:
    """`entries` are in the order of its tar stream. `file` stays open, so another run may take it from the cache.

    Raises ValueError if the file is damaged.
    """

    def __init__(self, digest: str, file: IO[bytes]) -> None:
        self.digest, self.file = digest, file
        weakref.finalize(self, file.close)
        try:
            end = file.seek(-_TRAILER.size, os.SEEK_END)
            [start] = _TRAILER.unpack(file.read())
            rows, places, diff_id = json.loads(self._part(start, max(end - start, 0)))
        except (OSError, OverflowError, zstandard.ZstdError) as error:
            raise ValueError(error) from None
        self.diff_id: str = diff_id
        self.entries = list(map(Entry._make, rows))
        self._places: dict[str, dict[str, tuple[int, int]]] = places

    @property
    def size(self) -> int:
        """That of its files, unpacked."""
        return sum(entry.size for entry in self.entries)

    def part(self, entries: list[Entry]) -> "Layer":
        """With only these entries. It can be read for as long as this one lives."""
        other = copy.copy(self)
        other.entries = entries
        return other

    def start(self, entry: Entry) -> bytes:
        """What was kept of a file's bytes, which may be all or nothing."""
        return self._kept(entry, _BYTES) or b""

    def scanned(self, entry: Entry, reader: Callable[..., T], *arguments: str) -> T:
        """What the reader made of the file. Raises UnkeptError if it was not put to it."""
        if (text := self._kept(entry, retention.key(reader, arguments))) is None:
            raise UnkeptError
        found: T = serialization.restore(serialization.returned_by(reader), json.loads(text))
        return found

    def _kept(self, entry: Entry, key: str) -> bytes | None:
        place = self._places.get(key, {}).get(entry.sha256)
        try:
            return self._part(*place) if place else None
        except zstandard.ZstdError:
            Path(str(self.file.name)).unlink(missing_ok=True)
            raise UsageError(f"{self.file.name} was damaged, and is removed", advice="Run this again.") from None

    def _part(self, at: int, length: int) -> bytes:
        return zstandard.decompress(os.pread(self.file.fileno(), length, at))


class Draft:
    """A layer while it streams past. Its file has no name, so a kill leaves nothing behind."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.size = 0
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        # Past its buffer, which a full disk would refuse again.
        self._close = weakref.finalize(self, self._file.raw.close)
        self._places: dict[str, dict[str, tuple[int, int]]] = {}
        self._lengths: dict[str, int] = {}
        self._packer = zstandard.ZstdCompressor(1, write_checksum=True)

    def keep_start(self, entry: Entry, data: bytes) -> None:
        if len(data) > self._lengths.get(entry.sha256, 0):
            self._lengths[entry.sha256] = len(data)
            self._places.setdefault(_BYTES, {})[entry.sha256] = self._write(data)

    def keep_scan(self, entry: Entry, key: str, found: object) -> None:
        self._places.setdefault(key, {})[entry.sha256] = self._write(json.dumps(found).encode())

    def finish(self, digest: str, diff_id: str) -> Layer:
        start, _ = self._write(json.dumps([self.entries, self._places, diff_id], separators=(",", ":")).encode())
        self.entries, self._places, self._lengths = [], {}, {}
        self._file.write(_TRAILER.pack(start))
        self._file.flush()
        self._close.detach()
        return Layer(digest, self._file)

    def _write(self, data: bytes) -> tuple[int, int]:
        at = self.size
        self.size += self._file.write(self._packer.compress(data))
        return at, self.size - at
