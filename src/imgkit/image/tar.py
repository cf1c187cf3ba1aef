"""Reads a tar stream in one pass.

Python's tarfile takes a damaged header for the end of the archive, which would hide every file after it. It also
holds an extended header of any size in memory, and takes several times as long.
"""

import contextlib
import json
import posixpath
import struct
import zlib
from collections.abc import Iterable, Iterator

from imgkit.image.entries import DamagedError, Entry, Type
from imgkit.util import limits

XATTR = "SCHILY.xattr."
_BLOCK = 512
_HEADER = struct.Struct("100s8s8s8s12s12s8sc100s8s64x8s8s155s12x")
_END = bytes(_BLOCK)
_TYPES: dict[bytes, Type] = {b"0": "file", b"\0": "file", b"7": "file", b"1": "hardlink", b"2": "link", b"5": "folder"}
_TYPES |= dict.fromkeys((b"3", b"4", b"6"), "special")
_LONG_NAMES = {b"L": b"path", b"K": b"linkpath"}
_MOST_HEADERS = 8


class Stream:
    """Chunks, read in pieces of any size with no copy. `position` counts the bytes that were read."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks, self._rest, self.position = iter(chunks), memoryview(b""), 0

    def at_end(self) -> bool:
        self._rest = self._rest or memoryview(next(filter(None, self._chunks), b""))
        return not self._rest

    def pieces(self, size: int) -> Iterator[memoryview]:
        while size > 0:
            if not self._rest and self.at_end():
                raise DamagedError("it is cut short")
            piece, self._rest = self._rest[:size], self._rest[size:]
            size, self.position = size - len(piece), self.position + len(piece)
            yield piece

    def read(self, size: int) -> bytes:
        return b"".join(self.pieces(size))

    def skip(self, size: int) -> None:
        for _ in self.pieces(size):
            pass


def members(stream: Stream) -> Iterator[Entry]:
    """While an entry is current, its bytes are next in `stream`. What is not read of them is skipped."""
    extended: dict[bytes, bytes] = {}
    headers = 0
    # Like an engine, this takes an archive that ends after a whole file, with no padding and no end mark.
    while not stream.at_end() and (header := stream.read(_BLOCK)) != _END:
        name, mode, uid, gid, size, mtime, checksum, flag, link, magic, major, minor, prefix = _HEADER.unpack(header)
        if not _is_sound(header, checksum):
            raise DamagedError("it is not a tar archive" if stream.position == _BLOCK else "it has a damaged header")
        if flag in b"xgLK":
            if (headers := headers + 1) > _MOST_HEADERS or (length := _number(size)) > limits.MIB:
                raise DamagedError("it has an extended header of more than 1 MiB, or more than 8 in a row")
            body = stream.read(length)
            if flag != b"g":
                extended |= _records(body) if flag == b"x" else {_LONG_NAMES[flag]: _string(body)}
        else:
            name = _string(prefix) + b"/" + _string(name) if magic.startswith(b"ustar\0") else _string(name)
            name = extended.get(b"GNU.sparse.name") or extended.get(b"path") or name
            path, kind = _path(name), _TYPES.get(flag)
            if flag == b"S" or (extended and any(key.startswith(b"GNU.sparse.") for key in extended)):
                raise DamagedError(f"it holds {path} in tar's sparse form, which imgkit does not read")
            if not kind:
                raise DamagedError(f"it holds {path} with the unknown type {flag!r}")
            kind = "folder" if flag == b"\0" and name.endswith(b"/") else kind
            length = _field(extended, b"size", size) if kind == "file" else 0
            link = extended.get(b"linkpath") or _string(link)
            target = _path(link) if kind == "hardlink" else _text(link) if kind == "link" else ""
            owner = _field(extended, b"uid", uid), _field(extended, b"gid", gid)
            device = f"{flag.decode()} {_number(major)} {_number(minor)}" if kind == "special" else ""
            seconds, xattrs = _time(extended, mtime), _xattrs(extended) if extended else ""
            end, extended, headers = stream.position + length, {}, 0
            yield Entry(
                path,
                kind,
                _number(mode) & 0o7777,
                *owner,
                length,
                target,
                "",
                False,
                seconds,
                stream.position,
                device,
                xattrs,
            )
            stream.skip(end - stream.position)
        if length % _BLOCK and not stream.at_end():
            stream.skip(-length % _BLOCK)


def _is_sound(header: bytes, checksum: bytes) -> bool:
    # The low half of an Adler-32 is one more than the sum of the bytes, for as long as that is under 65521.
    total = (zlib.adler32(header[:256]) & 0xFFFF) + (zlib.adler32(header[256:]) & 0xFFFF) - 2
    return checksum.strip(b" \0").lstrip(b"0") == b"%o" % (total - sum(checksum) + 8 * ord(" "))


def _number(field: bytes) -> int:
    if field[0] == 0x80:
        return int.from_bytes(field[1:], "big")
    digits = field.strip(b" \0")
    if digits.strip(b"01234567"):
        raise DamagedError("it has a damaged header")
    return int(digits or b"0", 8)


def _field(extended: dict[bytes, bytes], name: bytes, field: bytes) -> int:
    if not (text := extended.get(name)):
        return _number(field)
    if not text.isdigit() or len(text) > 20:
        raise DamagedError("it has a damaged extended header")
    return int(text)


def _time(extended: dict[bytes, bytes], field: bytes) -> int:
    """In whole seconds. One before 1970 counts as 0."""
    with contextlib.suppress(DamagedError, ValueError):
        return max(int(text.partition(b".")[0]), 0) if (text := extended.get(b"mtime")) else _number(field)
    return 0


def _xattrs(extended: dict[bytes, bytes]) -> str:
    pairs = ([each.decode(errors="surrogateescape") for each in pair] for pair in sorted(extended.items()))
    found = {name.removeprefix(XATTR): value for name, value in pairs if name.startswith(XATTR)}
    return json.dumps(found) if found else ""


def _records(body: bytes) -> dict[bytes, bytes]:
    found, at = {}, 0
    while at < len(body):
        digits = body[at : at + 8].partition(b" ")[0]
        record = body[at + len(digits) + 1 : at + int(digits)] if digits.isdigit() else b""
        name, is_pair, value = record[:-1].partition(b"=")
        if not is_pair or not record.endswith(b"\n"):
            raise DamagedError("it has a damaged extended header")
        found[name], at = value, at + int(digits)
    return found


def _string(field: bytes) -> bytes:
    return field.partition(b"\0")[0]


def _text(name: bytes) -> str:
    if len(name) > limits.PATH_BYTES or name.count(b"/") > limits.PATH_DEPTH:
        raise DamagedError(f"it has a path of more than {limits.PATH_BYTES:,} bytes or {limits.PATH_DEPTH} folders")
    return name.decode(errors="surrogateescape")


def _path(name: bytes) -> str:
    return posixpath.normpath("/" + _text(name).lstrip("/"))
