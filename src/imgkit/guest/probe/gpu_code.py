"""Reads which GPUs a library has code for, from the headers in .nv_fatbin and .hip_fatbin. No kernel is unpacked."""

from __future__ import annotations

import contextlib
import functools
import re
import struct
import zlib
from typing import Any, Iterator, NamedTuple

from . import elf
from .files import Data, release
from .view import View

_CONTAINER, _ENTRY = struct.Struct("<IHHQ"), struct.Struct("<HHIQIIHHIIIQ")
_FATBIN = struct.pack("<I", 0xBA55ED50)
_PTX, _CUBIN, _EXACT, _FAMILY = 1, 2, 0x100000, 0x200000
_BUNDLE, _PACKED = b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB"
# By the version of a packed bundle's header: its length, and the form of the bundle's own. The first has none.
_PACKED_HEADERS = {1: (20, ""), 2: (24, "<I"), 3: (32, "<Q")}
_ZLIB, _ALIGNMENT = 0, 4096
_MOST_TARGETS, _TABLE_BYTES, _PACKED_BYTES = 1024, 1 << 16, 1 << 18
# The largest real libraries have some thousands of modules. What is past these counts as unread.
_MOST_UNREAD, _MOST_MODULES, _MOST_ENTRIES = 1_000, 50_000, 500_000


class Code(NamedTuple):
    """What is compiled for one target: sm_90a, gfx90a:xnack-, or compute_90 for PTX, whose `isa` is its version."""

    target: str
    isa: str
    modules: int
    size: int


class Group(NamedTuple):
    """The modules that have the same targets. `isa` is the version of their PTX. Reports store these three fields."""

    targets: tuple[str, ...]
    isa: str
    modules: int


class GpuCode(NamedTuple):
    """A module is one compiled source file. `unread` counts those that are damaged, or packed in an unknown way.

    Some modules are for one GPU alone, so each target has its own count beside that of all `modules`.
    """

    modules: int = 0
    code: tuple[Code, ...] = ()
    unread: int = 0
    groups: tuple[Group, ...] = ()


class _Entry(NamedTuple):
    target: str
    isa: str
    size: int


def read(view: View, path: str) -> GpuCode:
    """Empty for a file with no GPU code, and for one that is no library."""
    with contextlib.suppress(OSError):
        if view.files.is_elf(path):
            return view.files.scan(path, scan)
    return GpuCode()


def scan(data: Data) -> GpuCode:
    """Layers keep this for every ELF file, so it may depend on nothing but the bytes."""
    modules: list[list[_Entry] | None] = []
    sections = elf.sections(data)
    for name, reader in ((".nv_fatbin", nvidia), (".hip_fatbin", amd)):
        for module in reader(data, *sections[name]) if name in sections else ():
            modules.append(module)
            release(data)
    return summary(modules)


def summary(modules: list[list[_Entry] | None]) -> GpuCode:
    totals: dict[tuple[str, str], list[int]] = {}
    alike: dict[tuple[tuple[str, ...], str], int] = {}
    unread = modules.count(None)
    for entries in filter(None, modules):
        targets = {(each.target, each.isa) for each in entries}
        if len(totals) + len(targets) > _MOST_TARGETS or len(alike) >= _MOST_TARGETS:
            unread += 1
            continue
        group = (tuple(sorted({name for name, _ in targets})), max(isa for _, isa in targets))
        alike[group] = alike.get(group, 0) + 1
        for target in targets:
            totals.setdefault(target, [0, 0])[0] += 1
        for each in entries:
            totals[each.target, each.isa][1] += each.size
    code = tuple(Code(target, isa, count, size) for (target, isa), (count, size) in sorted(totals.items()))
    groups = tuple(Group(*group, count) for group, count in sorted(alike.items()))
    return GpuCode(sum(alike.values()), code, unread, groups)


def nvidia(data: Data, start: int, end: int) -> Iterator[list[_Entry] | None]:
    """The entries of each module, or None where they cannot be read."""
    return _modules(data, start, end, re.compile(re.escape(_FATBIN)), _container)


def amd(data: Data, start: int, end: int) -> Iterator[list[_Entry] | None]:
    return _modules(data, start, end, re.compile(_BUNDLE + b"|" + _PACKED), _bundle)


def _modules(data: Data, at: int, end: int, magic: re.Pattern[bytes], reader: Any) -> Iterator[list[_Entry] | None]:
    """The linker pads between modules, so each is searched for. None follows a damaged one: its length is unknown."""
    unread = total = 0
    for _ in range(_MOST_MODULES):
        found = magic.search(data, at, end)
        at = found.start() if found else -1
        del found  # a match keeps the map from closing
        if at < 0:
            return
        try:
            entries, at = reader(data, at, end)
        except (struct.error, ValueError, OverflowError, KeyError, zlib.error):
            break
        unread, total = unread + (entries is None), total + len(entries or ())
        if unread > _MOST_UNREAD or total > _MOST_ENTRIES:
            break
        yield entries
    yield None


def _container(data: Data, at: int, end: int) -> tuple[list[_Entry], int]:
    _, _, header, length = _CONTAINER.unpack_from(data, at)
    at, last = at + header, at + header + length
    if header < _CONTAINER.size or last > end:
        raise ValueError
    entries: list[_Entry] = []
    for _ in range(_MOST_ENTRIES):
        if at == last:
            return entries, last
        kind, _, header, size, _, _, minor, major, number, _, _, flags = _ENTRY.unpack_from(data, at)
        at += header + size
        if header < _ENTRY.size or at > last:
            raise ValueError
        name = f"{number}{'a' if flags & _EXACT else 'f' if flags & _FAMILY else ''}"
        if kind == _PTX:
            entries.append(_Entry("compute_" + name, f"{major}.{minor}", header + size))
        elif kind == _CUBIN:
            entries.append(_Entry("sm_" + name, "", header + size))
    raise ValueError


def _bundle(data: Data, at: int, end: int) -> tuple[list[_Entry] | None, int]:
    if data[at : at + len(_PACKED)] != _PACKED:
        entries, length = _table(data[at : min(at + _TABLE_BYTES, end)])
        if at + length > end:
            raise ValueError
        return entries, at + length
    version, method = struct.unpack_from("<HH", data, at + 4)
    header, form = _PACKED_HEADERS[version]
    length = struct.unpack_from(form, data, at + 8)[0] if form else min(_ALIGNMENT, end - at)
    if length < header or at + length > end:
        raise ValueError
    packed = data[at + header : min(at + _PACKED_BYTES, at + length if form else end)]
    table = zlib.decompressobj().decompress(packed, _TABLE_BYTES) if method == _ZLIB else _unzstd(packed)
    if table is None:
        return None, at + length
    entries, unpacked = _table(table)  # each has its share of the packed bytes
    return [each._replace(size=each.size * length // unpacked) for each in entries], at + length


def _table(data: bytes) -> tuple[list[_Entry], int]:
    """A bundle's targets, and its length."""
    [count], at = struct.unpack_from("<Q", data, len(_BUNDLE)), len(_BUNDLE) + 8
    if not data.startswith(_BUNDLE) or count > _MOST_TARGETS:
        raise ValueError
    entries, length = [], at
    for _ in range(count):
        offset, size, letters = struct.unpack_from("<QQQ", data, at)
        at += 24 + letters
        if at > len(data):
            raise ValueError
        target = re.search(rb"(gfx[\w:+-]+|amdgcnspirv)$", data[at - letters : at][-256:])
        entries += [_Entry(target[0].decode(), "", size)] if target else []
        length = max(length, at, offset + size)
    return entries, length


@functools.lru_cache(maxsize=None)
def _libzstd() -> Any:
    """The standard library has no zstd. ROCm's runtime needs this one to unpack the same bundles."""
    import ctypes

    with contextlib.suppress(OSError):
        library = ctypes.CDLL("libzstd.so.1")
        library.ZSTD_createDStream.restype = ctypes.c_void_p
        return library
    return None


def _unzstd(packed: bytes) -> bytes | None:
    """The start of what it holds."""
    import ctypes

    library = _libzstd()
    if not library:
        return None
    out, given = ctypes.create_string_buffer(_TABLE_BYTES), ctypes.create_string_buffer(packed)
    # Each of zstd's buffers is an address, a size and a position.
    target = (ctypes.c_size_t * 3)(ctypes.addressof(out), _TABLE_BYTES, 0)
    source = (ctypes.c_size_t * 3)(ctypes.addressof(given), len(packed), 0)
    stream = ctypes.c_void_p(library.ZSTD_createDStream())
    library.ZSTD_decompressStream(stream, target, source)
    library.ZSTD_freeDStream(stream)
    return out.raw[: target[2]] or None
