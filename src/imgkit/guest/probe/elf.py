"""Reads an ELF file's dynamic tables, as the loader does. Only the pages that hold them are touched."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import re
import struct
from typing import Iterator, NamedTuple

from .files import Data, Files
from .view import View

_PT_LOAD, _PT_DYNAMIC, _PT_INTERP, _SHT_NOBITS, _SHT_DYNSYM = 1, 2, 3, 8, 11
_NEEDED, _HASH, _STRTAB, _SYMTAB, _STRSZ, _SONAME, _RPATH, _RUNPATH = 1, 4, 5, 6, 10, 14, 15, 29
_GNU_HASH, _VERDEF, _VERNEED = 0x6FFFFEF5, 0x6FFFFFFC, 0x6FFFFFFE
_GLOBAL, _WEAK_VERSION = 1, 2
_DAMAGE = (struct.error, ValueError, IndexError, KeyError, OverflowError)
# Far above any real library, and low enough that a damaged table costs little.
_MOST_RECORDS, _MOST_SYMBOLS, _NAME_BYTES, _PATH_BYTES, _NAMES_BYTES = 4096, 1 << 22, 4096, 65536, 1 << 28


class NotElfError(Exception):
    """Says what is wrong with the file."""


class Tables(NamedTuple):
    machine: tuple[int, int]
    interpreter: str | None
    needed: list[str]
    soname: str | None
    rpath: list[str]
    runpath: list[str]
    versions: list[str]
    needed_versions: list[tuple[str, str]]


class Symbols(NamedTuple):
    """`required` leaves out weak references, which may stay unresolved."""

    defined: frozenset[str]
    required: frozenset[str]


class Elf:
    def __init__(self, files: Files, path: str) -> None:
        self._files, self.path = files, path
        try:
            if not files.is_elf(path):
                raise NotElfError("it is not an ELF file")
            found = files.scan(path, tables)
        except OSError as error:
            raise NotElfError(error.strerror) from None
        if not found:
            raise NotElfError("it is cut short or damaged")
        self.machine, self.interpreter, self.needed, self.soname, self.rpath, self.runpath = found[:6]
        self.versions, self.needed_versions = set(found.versions), found.needed_versions

    @functools.cached_property
    def symbols(self) -> Symbols:
        with contextlib.suppress(OSError):
            if found := self._files.scan(self.path, symbols):
                return Symbols(*(frozenset(names.split("\0") if names else ()) for names in found))
        raise NotElfError(f"the symbol table of {self.path} is damaged")


def read(view: View, path: str) -> Elf:
    return view.once(_read, view.files.real(path))


def _read(view: View, path: str) -> Elf:
    return Elf(view.files, path)


def tables(data: Data) -> Tables | None:
    """None for a damaged file."""
    with contextlib.suppress(*_DAMAGE):
        return _Parser(data).tables()
    return None


def symbols(data: Data) -> tuple[str, str] | None:
    """The defined and the required, each joined by NUL, which is far quicker to store than a list."""
    with contextlib.suppress(*_DAMAGE):
        return _Parser(data).symbols()
    return None


def sections(data: Data) -> dict[str, tuple[int, int]]:
    """Where each starts and ends in the file, by name. The loader needs none, so a damaged table gives none."""
    with contextlib.suppress(*_DAMAGE):
        return _Parser(data).sections()
    return {}


def named_libraries(data: Data) -> list[str]:
    """The versioned names among its constants, which it may give to dlopen."""
    start, end = sections(data).get(".rodata", (0, 0))
    return sorted({name.decode() for name in re.compile(rb"(lib\w+\.so\.\d+)\0").findall(data, start, end)})


class _Parser:
    def __init__(self, data: Data) -> None:
        if data[:4] != b"\x7fELF":
            raise ValueError
        self._data, self._wide, self._order = data, data[4] == 2, "<" if data[5] == 1 else ">"
        header = self._unpack(16, "HHIQQQIHHHHHH" if self._wide else "HHIIIIIHHHHHH")
        _, self._machine, _, _, program_at, sections_at, _, _, size, count, section_size, listed, self._names = header
        self._sections = range(sections_at, sections_at + listed * section_size, section_size or 1)
        segments = [self._segment(program_at + number * size) for number in range(count)]
        if any(kind in (_PT_LOAD, _PT_DYNAMIC) and at + length > len(data) for kind, at, _, length in segments):
            raise ValueError
        self._loads = [segment[1:] for segment in segments if segment[0] == _PT_LOAD]
        self._spans = {kind: (at, length) for kind, at, _, length in segments}
        at, length = self._spans.get(_PT_DYNAMIC, (0, 0))
        form = struct.Struct(self._order + ("qQ" if self._wide else "iI"))
        pairs = form.iter_unpack(data[at : at + min(length, _MOST_RECORDS * form.size)])
        self._entries = list(itertools.takewhile(lambda pair: pair[0], pairs))
        self._tags: dict[int, int] = dict(self._entries)
        self._records = 0

    def tables(self) -> Tables:
        interpreter = self._spans.get(_PT_INTERP)
        rpath, runpath = (
            self._text(self._tags[tag], _PATH_BYTES).split(":") if tag in self._tags else []
            for tag in (_RPATH, _RUNPATH)
        )
        return Tables(
            (self._machine, self._data[4]),
            self._string(interpreter[0], min(interpreter[1], _NAME_BYTES)) if interpreter else None,
            [self._text(value) for tag, value in self._entries if tag == _NEEDED],
            self._text(self._tags[_SONAME]) if _SONAME in self._tags else None,
            rpath,
            runpath,
            [
                self._text(self._unpack(at + fields[5], "I")[0])
                for at, fields in self._chain(self._table(_VERDEF), "HHHHIII")
            ],
            [
                (self._text(fields[2]), self._text(inner[3]))
                for at, fields in self._chain(self._table(_VERNEED), "HHIII")
                for _, inner in self._chain(at + fields[3], "IHHII")
                if not inner[1] & _WEAK_VERSION
            ],
        )

    def sections(self) -> dict[str, tuple[int, int]]:
        rows = [self._unpack(at, "II16xQQ" if self._wide else "II8xII") for at in self._sections]
        names = rows[self._names][2]
        return {
            self._string(names + name, 64): (at, at + size)
            for name, kind, at, size in rows
            if kind != _SHT_NOBITS and at + size <= len(self._data)
        }

    def symbols(self) -> tuple[str, str]:
        form, fields = ("IBxH16x", 24) if self._wide else ("I8xBxH", 16)
        at, names_at, names_size = self._table(_SYMTAB), self._table(_STRTAB), self._tags.get(_STRSZ, 0)
        count = self._count() if at else 0
        if count > _MOST_SYMBOLS or names_size > _NAMES_BYTES:
            raise ValueError
        names = self._data[names_at : names_at + names_size].decode("latin-1")
        defined: list[str] = []
        required: list[str] = []
        room = 8 * len(names) + _PATH_BYTES  # names may share their ends, but not all of them one long text
        for name, info, section in struct.iter_unpack(self._order + form, self._data[at : at + count * fields]):
            if info >> 4 == _GLOBAL or (section and info >> 4):
                end = names.index("\0", name)
                (defined if section else required).append(names[name:end])
                room -= end - name
                if room < 0:
                    raise ValueError
        return "\0".join(defined), "\0".join(required)

    def _unpack(self, at: int, form: str) -> tuple[int, ...]:
        return struct.unpack_from(self._order + form, self._data, at)

    def _segment(self, at: int) -> tuple[int, ...]:
        """Its type, offset, address and size in the file."""
        fields = self._unpack(at, "IIQQQQ" if self._wide else "IIIII")
        return (fields[0], fields[2], fields[3], fields[5]) if self._wide else (*fields[:3], fields[4])

    def _table(self, tag: int) -> int:
        """Where in the file the table that a dynamic tag points at is; 0 if there is none."""
        if tag not in self._tags:
            return 0
        address = self._tags[tag]
        for at, start, length in self._loads:
            if start <= address < start + length:
                return at + address - start
        raise ValueError

    @functools.cached_property
    def _strings(self) -> int:
        if _STRTAB not in self._tags:
            raise ValueError
        return self._table(_STRTAB)

    def _text(self, offset: int, most: int = _NAME_BYTES) -> str:
        return self._string(self._strings + offset, most)

    def _string(self, at: int, most: int) -> str:
        return os.fsdecode(self._data[at : at + most].partition(b"\0")[0])

    def _chain(self, at: int, form: str) -> Iterator[tuple[int, tuple[int, ...]]]:
        """Records whose last field is the distance to the next."""
        while at:
            self._records += 1
            if self._records > _MOST_RECORDS:
                raise ValueError
            fields = self._unpack(at, form)
            yield at, fields
            at = at + fields[-1] if fields[-1] else 0

    def _count(self) -> int:
        if _HASH in self._tags:
            return self._unpack(self._table(_HASH), "II")[1]
        for at in itertools.takewhile(lambda at: at < len(self._data) - 39, self._sections):
            kind, size = self._unpack(at, "4xI24xQ" if self._wide else "4xI12xI")
            if kind == _SHT_DYNSYM:
                return size // (24 if self._wide else 16)
        # With its section headers stripped, only the end of the last hash chain tells.
        at = self._table(_GNU_HASH)
        buckets, first, filter_words, _ = self._unpack(at, "IIII")
        at += 16 + filter_words * (8 if self._wide else 4)
        last = max(self._unpack(at, f"{min(buckets, _MOST_SYMBOLS)}I"), default=0)
        while first <= last < _MOST_SYMBOLS and not self._unpack(at + 4 * (buckets + last - first), "I")[0] & 1:
            last += 1
        return max(last + 1, first)
