"""The headers in each kind of file that rpm keeps them in: SQLite, ndb and Berkeley DB.

Python's sqlite3 would need a file on disk, which a layer does not have, and some images' Python lacks that module.
"""

from __future__ import annotations

import struct
from typing import Iterator

_BDB_ORDERS = {b"\x61\x15\x06\x00": "<", b"\x00\x06\x15\x61": ">"}
_BDB_HASH_PAGES, _BDB_OFF_PAGE, _BDB_PAGE_HEADER = (2, 13), 3, 26
_SQLITE_INTERIOR, _SQLITE_LEAF = 5, 13
_SQLITE_NUMBER_BYTES = (0, 1, 2, 3, 4, 6, 8, 8, 0, 0)


def headers(data: bytes, log: bytes = b"") -> Iterator[bytes]:
    """`log` is SQLite's write-ahead log. Damage raises ValueError, LookupError, TypeError or struct.error."""
    if data.startswith(b"SQLite format 3\0"):
        found = _Sqlite(data, log).headers()
    elif data.startswith(b"RpmP"):
        found = _ndb(data)
    elif data[12:16] in _BDB_ORDERS:
        found = _berkeley(data, _BDB_ORDERS[data[12:16]])
    elif data:
        raise ValueError("it is not SQLite, ndb or Berkeley DB")
    else:
        return
    room = len(data) + len(log)
    for header in found:
        room -= len(header)
        if room < 0:
            raise ValueError("its records overlap")
        yield header


class _Pages:
    """No page belongs to two records, so one that is asked for again shows a loop."""

    def __init__(self, data: bytes, size: int, first: int) -> None:
        if size < 512:
            raise ValueError("its page size is wrong")
        whole = memoryview(data)
        self.left = dict(enumerate((whole[at : at + size] for at in range(0, len(data) - size + 1, size)), first))

    def take(self, number: int) -> bytes:
        if number not in self.left:
            raise ValueError(f"page {number} is absent, or is used twice")
        return bytes(self.left.pop(number))


def _ndb(data: bytes) -> Iterator[bytes]:
    """After 32 bytes come pages of slots, each with a package's number and the 16-byte block where it starts."""
    [slot_pages] = struct.unpack_from("<I", data, 12)
    for at in range(32, slot_pages * 4096, 16):
        _, number, block = struct.unpack_from("<4sII", data, at)
        if block:
            magic, own_number, _, size = struct.unpack_from("<4sIII", data, 16 * block)
            if (magic, own_number) != (b"BlbS", number):
                raise ValueError(f"package {number} is not where its slot says")
            yield data[16 * block + 16 : 16 * block + 16 + size]


def _berkeley(data: bytes, order: str) -> Iterator[bytes]:
    """A hash table. A page has keys and values in turn, from its end, and a long value is a chain of other pages."""
    size, last = struct.unpack_from(order + "I8xI", data, 20)
    if len(data) < size * last:
        raise ValueError("it is cut short")
    pages = _Pages(data, size, 0)
    for page in map(pages.take, [number for number, page in pages.left.items() if page[25] in _BDB_HASH_PAGES]):
        [count] = struct.unpack_from(order + "H", page, 20)
        starts = struct.unpack_from(f"{order}{count}H", page, _BDB_PAGE_HEADER)
        for key, value in zip(starts[::2], starts[1::2]):
            if page[value] == _BDB_OFF_PAGE:
                [number], parts = struct.unpack_from(order + "I", page, value + 4), []
                while number:
                    overflow = pages.take(number)
                    number, used = struct.unpack_from(order + "I2xH", overflow, 16)
                    parts.append(overflow[_BDB_PAGE_HEADER : _BDB_PAGE_HEADER + used])
                yield b"".join(parts)
            elif any(page[key + 1 : key + 5]):  # under the key 0 is a counter
                yield page[value + 1 : key]


class _Sqlite:
    """As sqlite.org/fileformat2.html has it."""

    def __init__(self, data: bytes, log: bytes) -> None:
        size, reserved = struct.unpack_from(">H2xB", data, 16)
        size = 65536 if size == 1 else size
        self._pages, self._usable = _Pages(data, size, 1), size - reserved
        # A frame counts if it has the log's salt, and a later one ends its transaction.
        pending = {}
        for at in range(32, len(log) - size - 23, size + 24):
            number, commits, salt = struct.unpack_from(">II8s", log, at)
            if salt != log[16:24]:
                break
            pending[number] = memoryview(log)[at + 24 : at + 24 + size]
            if commits:
                self._pages.left.update(pending)
                pending = {}

    def headers(self) -> Iterator[bytes]:
        for kind, name, _, root, _ in list(self._rows(1)):
            if (kind, name) == (b"table", b"Packages"):
                yield from (blob for _, blob in self._rows(int.from_bytes(root, "big")))

    def _rows(self, root: int) -> Iterator[list[bytes]]:
        waiting = [root]
        while waiting:
            number = waiting.pop()
            page, start = self._pages.take(number), 100 if number == 1 else 0
            kind, count = struct.unpack_from(">B2xH", page, start)
            cells = struct.unpack_from(f">{count}H", page, start + (8 if kind == _SQLITE_LEAF else 12))
            if kind == _SQLITE_LEAF:
                yield from (_columns(self._payload(page, at)) for at in cells)
            elif kind == _SQLITE_INTERIOR:
                waiting += (struct.unpack_from(">I", page, at)[0] for at in (*cells, start + 8))
            else:
                raise ValueError(f"page {number} is no part of a table")

    def _payload(self, page: bytes, at: int) -> bytes:
        size, at = _varint(page, at)
        _, at = _varint(page, at)
        most, least, per_page = self._usable - 35, (self._usable - 12) * 32 // 255 - 23, self._usable - 4
        if size <= most:
            return page[at : at + size]
        here = least + (size - least) % per_page
        here = here if here <= most else least
        parts, [number] = [page[at : at + here]], struct.unpack_from(">I", page, at + here)
        while number:
            overflow = self._pages.take(number)
            parts.append(overflow[4 : self._usable])
            number = int.from_bytes(overflow[:4], "big")
        return b"".join(parts)[:size]


def _columns(record: bytes) -> list[bytes]:
    end, at = _varint(record, 0)
    found, start = [], end
    while at < end:
        kind, at = _varint(record, at)
        size = (kind - 12) // 2 if kind >= 12 else _SQLITE_NUMBER_BYTES[kind]
        found.append(record[start : start + size])
        start += size
    return found


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """The number, and where it ends."""
    number = 0
    for end in range(at, at + 8):
        number = number << 7 | data[end] & 0x7F
        if data[end] < 0x80:
            return number, end + 1
    return number << 8 | data[at + 8], at + 9
