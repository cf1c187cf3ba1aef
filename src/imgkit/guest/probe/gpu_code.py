"""Reads which GPUs a library has code for, from the headers in each vendor's ELF section. No kernel is unpacked."""

from __future__ import annotations

import contextlib
import re
import struct
from typing import Iterable, Iterator, NamedTuple

from . import elf, gpu_vendors
from .files import Data, release
from .gpu_vendors import MOST_ENTRIES, MOST_TARGETS, Entry, Vendor
from .view import View

# The largest real libraries have some thousands of modules. What is past these counts as unread.
_MOST_UNREAD, _MOST_MODULES = 1_000, 50_000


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

    Some modules are for one GPU alone, so each target has its own count beside that of all `modules`. `zstd` has the
    targets of which most modules are packed with that.
    """

    modules: int = 0
    code: tuple[Code, ...] = ()
    unread: int = 0
    groups: tuple[Group, ...] = ()
    zstd: tuple[str, ...] = ()


def read(view: View, path: str) -> GpuCode:
    """Empty for a file with no GPU code, and for one that is no library."""
    with contextlib.suppress(OSError):
        if view.files.is_elf(path):
            return view.files.scan(path, scan)
    return GpuCode()


def scan(data: Data) -> GpuCode:
    """Layers keep this for every ELF file, so it may depend on nothing but the bytes."""
    modules: list[list[Entry] | None] = []
    sections = elf.sections(data)
    for vendor in gpu_vendors.every():
        unlinked = sections.get(vendor.unlinked_section) if vendor.unlinked_section else None
        part = (next(modules_in(vendor, data, *unlinked), None) if unlinked else None) or []
        for module in modules_in(vendor, data, *sections[vendor.section]) if vendor.section in sections else ():
            # A linked module has the machine code of its parts, and none of what the driver compiles.
            is_linked = module is not None and _targets(module) == _targets(each for each in part if not each.isa)
            modules.append([*(module or ()), *(each for each in part if each.isa)] if is_linked else module)
            release(data)
    return summary(modules)


def _targets(entries: Iterable[Entry]) -> set[str]:
    return {each.target for each in entries}


def summary(modules: list[list[Entry] | None]) -> GpuCode:
    totals: dict[tuple[str, str], list[int]] = {}
    alike: dict[tuple[tuple[str, ...], str], int] = {}
    unread = modules.count(None)
    for entries in filter(None, modules):
        targets = {(each.target, each.isa) for each in entries}
        if len(totals) + len(targets) > MOST_TARGETS or len(alike) >= MOST_TARGETS:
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
    packed: dict[str, int] = {}
    for entry in (entry for entries in filter(None, modules) for entry in entries):
        packed[entry.target] = packed.get(entry.target, 0) + (1 if entry.is_zstd else -1)
    zstd = tuple(sorted({each.target for each in code if packed[each.target] >= 0}))
    return GpuCode(sum(alike.values()), code, unread, groups, zstd)


def modules_in(vendor: Vendor, data: Data, at: int, end: int) -> Iterator[list[Entry] | None]:
    """The entries of each module in a section, or None for one that cannot be read.

    The linker pads between modules, so each is searched for. Reading stops at a damaged one, whose length is unknown.
    """
    magic, unread, total = re.compile(vendor.magic), 0, 0
    for _ in range(_MOST_MODULES):
        found = magic.search(data, at, end)
        at = found.start() if found else -1
        del found  # a match keeps the map from closing
        if at < 0:
            return
        try:
            entries, at = vendor.read_module(data, at, end)
        except (struct.error, ValueError, OverflowError, KeyError):
            break
        unread, total = unread + (entries is None), total + len(entries or ())
        if unread > _MOST_UNREAD or total > MOST_ENTRIES:
            break
        yield entries
    yield None
