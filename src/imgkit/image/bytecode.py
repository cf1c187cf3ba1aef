"""Python's .pyc files: what their header says of the source, and one form for equal code.

marshal's output depends on the compiling process, which may hold more references to an object, may have interned a
string, and before 3.11 orders a set by its hashes. So two compilations of one source can differ.
"""

import hashlib
import re
import struct
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from imgkit.guest.probe.files import Data
from imgkit.util import limits

MOST_BYTES = 64 * limits.MIB
_CACHED = re.compile(r"(.*)/__pycache__/([^/]+?)\.cpython-3\d+[^/]*\.pyc")
_HEADER = struct.Struct("<H2sIII")
_FIRST_WITH_FLAGS = 3392
# By the magic number of each release from 3.8 to 3.14: a code object's leading bytes, and its objects after the line.
_CODE = dict.fromkeys((3413, 3425, 3439), (24, 1)) | dict.fromkeys((3495, 3531, 3571, 3627), (20, 2))
_REFERRED = 0x80
# The length of each plain value. A short string has its own in one byte, and a long one in four.
_FIXED = {**dict.fromkeys(b"NFT.", 0), ord("i"): 4, ord("g"): 8, ord("y"): 16}
_SHORT = dict.fromkeys(b"zZ", b"z")
_LONG = {**dict.fromkeys(b"aA", b"a"), **dict.fromkeys(b"ut", b"u"), ord("s"): b"s"}
_REFERENCE, _SMALL_TUPLE, _TUPLE, _SET, _SLICE, _CODE_OBJECT, _INTEGER = b"r)(>:cl"
_NUMBER = struct.Struct("<i")
# A plain value's bytes, or a container's head and its items. A code object's line stands alone in a tuple.
_Value: TypeAlias = "bytes | tuple[_Value, ...]"


class Header(NamedTuple):
    """Python uses a file that `is_timed` only if its source has that `mtime` and `size`. `body` is the rest's hash."""

    is_timed: bool
    mtime: int
    size: int
    body: str


def source_of(path: str) -> str | None:
    found = _CACHED.fullmatch(path) if path.endswith(".pyc") else None
    return f"{found[1]}/{found[2]}.py" if found else None


def header(data: Data) -> Header | None:
    """None for what no CPython from 3.7 wrote."""
    if len(data) <= _HEADER.size:
        return None
    magic, ending, flags, mtime, size = _HEADER.unpack_from(data)
    if ending != b"\r\n" or magic < _FIRST_WITH_FLAGS:
        return None
    return Header(not flags, mtime, size, hashlib.sha256(data[:8] + data[12 if not flags else 8 :]).hexdigest())


def with_time(data: bytes, mtime: int) -> bytes:
    return data[:8] + struct.pack("<I", mtime) + data[12:]


def canonical(data: bytes) -> bytes:
    """The same code, in which equal values are written once. Unchanged if the format is not known."""
    try:
        value, end = _parse(data, *_CODE[_HEADER.unpack_from(data)[0]])
        return data[: _HEADER.size] + _dump(value) if end == len(data) else data
    except (LookupError, struct.error, RecursionError):
        return data


def _parse(data: bytes, leading: int, trailing: int) -> tuple[_Value, int]:
    referred: dict[int, _Value] = {}
    at, count, number_at = _HEADER.size, 0, _NUMBER.unpack_from

    def read() -> _Value:
        nonlocal at, count
        value: _Value
        start, kind = at + 1, data[at]
        if kind == _REFERENCE:
            at += 5
            return referred[number_at(data, start)[0]]
        place = count if kind & _REFERRED else -1
        count, kind = count + (place >= 0), kind & ~_REFERRED
        if kind in _SHORT:
            at = start + 1 + data[start]
            value = b"z" + data[start:at]
        elif kind in _LONG:
            at = start + 4 + abs(number_at(data, start)[0])
            value = _LONG[kind] + data[start:at]
        elif kind == _SMALL_TUPLE:
            at = start + 1
            value = (b")" + data[start:at], *[read() for _ in range(data[start])])
        elif kind == _CODE_OBJECT:
            at = start + leading
            first = (b"c" + data[start:at], *[read() for _ in range(8)])
            at += 4
            value = (*first, (data[at - 4 : at],), *[read() for _ in range(trailing)])
        elif kind in (_TUPLE, _SET, _SLICE):
            at = start + 4 * (kind != _SLICE)
            head = bytes([kind]) + data[start:at]
            items = [read() for _ in range(3 if kind == _SLICE else number_at(data, start)[0])]
            # The order of a set of numbers is fixed already, and a program can see it.
            is_hashed = kind == _SET and not all(isinstance(each, bytes) and each[0] in b"ilg" for each in items)
            value = (head, *(sorted(items, key=lambda each: b"".join(_flat(each))) if is_hashed else items))
        else:
            at = start + (4 + 2 * abs(number_at(data, start)[0]) if kind == _INTEGER else _FIXED[kind])
            value = bytes([kind]) + data[start:at]
        if place >= 0:
            referred[place] = value
        return value

    return read(), at


def _flat(value: _Value) -> Iterator[bytes]:
    if isinstance(value, bytes):
        yield value
    else:
        for each in value:
            yield from _flat(each)


def _dump(top: _Value) -> bytes:
    pieces: list[bytes] = []
    first: dict[_Value, int] = {}
    repeats: list[tuple[int, int]] = []

    def write(values: tuple[_Value, ...]) -> None:
        for value in values:
            at = len(pieces)
            head = value if isinstance(value, bytes) else value[0]
            assert isinstance(head, bytes)
            if len(value) == 1:  # None and its like, a line's number, or the empty tuple
                pieces.append(head)
            elif (earlier := first.setdefault(value, at)) != at:
                repeats.append((at, earlier))
                pieces.append(b"")
            else:
                pieces.append(head)
                if not isinstance(value, bytes):
                    write(value[1:])

    write((top,))
    references = {}
    for number, at in enumerate(sorted({earlier for _, earlier in repeats})):
        pieces[at] = bytes([pieces[at][0] | _REFERRED]) + pieces[at][1:]
        references[at] = b"r" + _NUMBER.pack(number)
    for at, earlier in repeats:
        pieces[at] = references[earlier]
    return b"".join(pieces)
