"""Decides what to keep of each file as its layer streams past: what the built-in rules usually need.

This decides only the cost. Whatever else is asked for is fetched from its layer again.
"""

import functools
import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from typing import Any

from imgkit import vendors
from imgkit.guest.probe import elf, gpu_code, gpu_vendors, interpreter, pkgdb
from imgkit.guest.probe.files import Data, release, search
from imgkit.guest.probe.read import data_files, extensions
from imgkit.image.entries import Entry
from imgkit.util import limits

_WHOLE_BYTES, _SCRIPT_BYTES, _START_BYTES = 16 * limits.MIB, 64 * limits.KIB, 4 * limits.KIB
_DATABASE_BYTES = 128 * limits.MIB
_ENDINGS = (
    ".py",
    ".pth",
    ".sh",
    ".egg-info",
    ".egg-link",
    ".info",
    ".driver",
    ".list",
    "ccl.h",
    "/pyvenv.cfg",
    "/os-release",
    "/version",
    "/version.json",
    "/etc/passwd",
    "/etc/group",
)
_WITHIN = re.compile(r"(\.(dist|egg)-info|/EGG-INFO)/[^/]+$|^/etc/ld[.-]|^/usr/share/imgkit/")
_PYTHON = re.compile(r"(?:lib)?python(\d\.\d+)[a-z]*(?:\.so[\d.]*)?")


def kept_bytes(entry: Entry, start: bytes) -> int:
    """How much of a file is kept, from its start."""
    if entry.is_elf:
        return _START_BYTES
    if entry.size <= _WHOLE_BYTES and (entry.path.endswith(_ENDINGS) or _WITHIN.search(entry.path)):
        return entry.size
    if entry.size in data_files.POINTER_SIZES or (entry.size <= _DATABASE_BYTES and pkgdb.is_database(entry.path)):
        return entry.size
    return _SCRIPT_BYTES if start.startswith(b"#!") else _START_BYTES if entry.mode & 0o111 else 0


def scans(name: str, data: Data) -> Iterator[tuple[str, object]]:
    """What each reader makes of an ELF file, under its key."""
    symbols = elf.symbols(data)
    yield key(elf.symbols, ()), symbols
    calls: list[tuple[Callable[..., object], tuple[str, ...]]] = [(elf.tables, ()), (gpu_code.scan, ())]
    if symbols and extensions.TAKES_A_C_API in symbols[1]:
        calls.append((extensions.names_numpy_1, ()))
    if symbols and "dlopen" in symbols[1] and elf.sections(data).keys() & _gpu_sections():
        calls.append((elf.named_libraries, ()))
    calls += [(search, (banner,)) for pattern, banner in banners() if fnmatchcase(name, pattern)]
    if python := _PYTHON.fullmatch(name):
        calls.append((search, (interpreter.version_pattern(python[1]),)))
    for reader, arguments in calls:
        release(data)
        yield key(reader, arguments), reader(data, *arguments)


def _gpu_sections() -> set[str]:
    return {vendor.section for vendor in gpu_vendors.every()}


def key(reader: Callable[..., Any], arguments: tuple[str, ...]) -> str:
    return " ".join((reader.__module__.removeprefix("imgkit.guest.probe."), reader.__qualname__, *arguments))


@functools.cache
def banners() -> list[tuple[str, str]]:
    """Each pattern of a library's name, with that of the version among its bytes."""
    rows = [row for each in vendors.builtin().values() for row in (each.collective, *each.signs.libraries) if row]
    return sorted({(name, row.banner) for row in rows if row.banner for name in row.files})
