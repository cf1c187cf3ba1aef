"""Reads an ELF file's dynamic tables, as the loader does. Only the pages that hold them are touched."""

from __future__ import annotations

import contextlib
import functools
import os
import struct
from typing import Iterator, NamedTuple

from .files import Data, Files
from .view import View

_PT_LOAD, _PT_DYNAMIC, _PT_INTERP, _SHT_NOBITS, _SHT_DYNSYM = 1, 2, 3, 8, 11
_NEEDED, _HASH, _STRTAB, _SYMTAB, _STRSZ, _SONAME, _RPATH, _RUNPATH = 1, 4, 5, 6, 10, 14, 15, 29
_GNU_HASH, _VERDEF, _VERNEED = 0x6FFFFEF5, 0x6FFFFFFC, 0x6FFFFFFE
_GLOBAL, _WEAK_VERSION = 1, 2


class NotElfError(Exception):
    """Says what is wrong with the file."""


class Symbols(NamedTuple):
    """`required` leaves out weak references, which may stay unresolved."""

    defined: frozenset[str]
    required: frozenset[str]


class Elf:
    def __init__(self, files: Files, path: str) -> None:
        self._files, self.path = files, path
        try:
            with files.mapped(path) as data:
                self._read(data)
        except OSError as error:
            raise NotElfError(error.strerror) from None
        except (struct.error, ValueError, IndexError, KeyError, OverflowError):
            raise NotElfError("it is cut short or damaged") from None

    def _read(self, data: Data) -> None:
        if data[:4] != b"\x7fELF":
            raise NotElfError("it is not an ELF file")
        self._wide, self._order = data[4] == 2, "<" if data[5] == 1 else ">"
        header = self._unpack(data, 16, "HHIQQQIHHHHH" if self._wide else "HHIIIIIHHHHH")
        (_, machine, _, _, program_at, self._sections_at, _, _, size, count, self._section_size, self._sections) = (
            header
        )
        self.machine = (machine, data[4])
        segments = [self._segment(data, program_at + number * size) for number in range(count)]
        if any(kind in (_PT_LOAD, _PT_DYNAMIC) and at + length > len(data) for kind, at, _, length in segments):
            raise ValueError
        self._loads = [segment[1:] for segment in segments if segment[0] == _PT_LOAD]
        entries = []
        self.interpreter = None
        for kind, at, _, length in segments:
            if kind == _PT_INTERP:
                self.interpreter = os.fsdecode(data[at : at + length].rstrip(b"\0"))
            elif kind == _PT_DYNAMIC:
                for tag, value in struct.iter_unpack(
                    self._order + ("qQ" if self._wide else "iI"), data[at : at + length]
                ):
                    if not tag:
                        break
                    entries.append((tag, value))
        self._tags: dict[int, int] = dict(entries)
        self.needed = [self._text(data, value) for tag, value in entries if tag == _NEEDED]
        self.soname = self._text(data, self._tags[_SONAME]) if _SONAME in self._tags else None
        self.rpath, self.runpath = (
            self._text(data, self._tags[tag]).split(":") if tag in self._tags else [] for tag in (_RPATH, _RUNPATH)
        )
        self.versions = {
            self._text(data, self._unpack(data, at + fields[5], "I")[0])
            for at, fields in self._chain(data, self._table(_VERDEF), "HHHHIII")
        }
        self.needed_versions = [
            (self._text(data, fields[2]), self._text(data, inner[3]))
            for at, fields in self._chain(data, self._table(_VERNEED), "HHIII")
            for _, inner in self._chain(data, at + fields[3], "IHHII")
            if not inner[1] & _WEAK_VERSION
        ]

    def _unpack(self, data: Data, at: int, form: str) -> tuple[int, ...]:
        return struct.unpack_from(self._order + form, data, at)

    def _segment(self, data: Data, at: int) -> tuple[int, ...]:
        """Its type, offset, address and size in the file."""
        fields = self._unpack(data, at, "IIQQQQ" if self._wide else "IIIII")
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

    def _text(self, data: Data, offset: int) -> str:
        start = self._table(_STRTAB) + offset
        return os.fsdecode(data[start : data.find(b"\0", start, start + 65536)])

    def _chain(self, data: Data, at: int, form: str) -> Iterator[tuple[int, tuple[int, ...]]]:
        """Records whose last field is the distance to the next."""
        while at:
            fields = self._unpack(data, at, form)
            yield at, fields
            at = at + fields[-1] if fields[-1] else 0

    @functools.cached_property
    def sections(self) -> dict[str, tuple[int, int]]:
        """Where each starts and ends in the file, by name. The loader needs none, so a damaged table gives none."""
        form = "II16xQQ" if self._wide else "II8xII"
        damage = (OSError, struct.error, ValueError, IndexError, OverflowError)
        with contextlib.suppress(*damage), self._files.mapped(self.path) as data:
            places = (self._sections_at + number * self._section_size for number in range(self._sections))
            rows = [self._unpack(data, at, form) for at in places]
            names = rows[self._unpack(data, 62 if self._wide else 50, "H")[0]][2]
            return {
                os.fsdecode(data[names + name : names + name + 64].partition(b"\0")[0]): (at, at + size)
                for name, kind, at, size in rows
                if kind != _SHT_NOBITS and at + size <= len(data)
            }
        return {}

    @functools.cached_property
    def symbols(self) -> Symbols:
        defined, required = [], []
        form, fields = ("IBxH16x", 24) if self._wide else ("I8xBxH", 16)
        try:
            with self._files.mapped(self.path) as data:
                at, names_at = self._table(_SYMTAB), self._table(_STRTAB)
                names = data[names_at : names_at + self._tags.get(_STRSZ, 0)].decode("latin-1")
                table = data[at : at + self._count(data) * fields] if at else b""
            for name, info, section in struct.iter_unpack(self._order + form, table):
                if section and info >> 4:
                    defined.append(names[name : names.index("\0", name)])
                elif info >> 4 == _GLOBAL:
                    required.append(names[name : names.index("\0", name)])
        except (OSError, struct.error, ValueError, IndexError, OverflowError):
            raise NotElfError(f"the symbol table of {self.path} is damaged") from None
        return Symbols(frozenset(defined), frozenset(required))

    def _count(self, data: Data) -> int:
        if _HASH in self._tags:
            return self._unpack(data, self._table(_HASH), "II")[1]
        for at in range(
            self._sections_at,
            min(self._sections_at + self._sections * self._section_size, len(data) - 39),
            self._section_size or 1,
        ):
            kind, size = self._unpack(data, at, "4xI24xQ" if self._wide else "4xI12xI")
            if kind == _SHT_DYNSYM:
                return size // (24 if self._wide else 16)
        # With its section headers stripped, only the end of the last hash chain tells.
        at = self._table(_GNU_HASH)
        buckets, first, filter_words, _ = self._unpack(data, at, "IIII")
        at += 16 + filter_words * (8 if self._wide else 4)
        last = max(self._unpack(data, at, f"{buckets}I"), default=0)
        while last >= first and not self._unpack(data, at + 4 * (buckets + last - first), "I")[0] & 1:
            last += 1
        return max(last + 1, first)


def read(view: View, path: str) -> Elf:
    return view.once(_read, view.files.real(path))


def _read(view: View, path: str) -> Elf:
    return Elf(view.files, path)
