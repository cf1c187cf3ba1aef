"""NVIDIA: fat binaries of cubins (sm_90) and PTX (compute_90)."""

from __future__ import annotations

import re
import struct
from typing import Mapping

from ..files import Data
from . import MOST_ENTRIES, Entry, Host, Vendor

_CONTAINER, _ENTRY = struct.Struct("<IHHQ"), struct.Struct("<HHIQIIHHIIIQ")
_PTX, _CUBIN, _ZSTD, _EXACT, _FAMILY = 1, 2, 0x8000, 0x100000, 0x200000
_TARGET = re.compile(r"(sm|compute)_(\d+)(\d)([af]?)")
_IN_A_PATH = re.compile(r"(?:(?<![a-z])s|S)m_?(\d{2,3}(?:[af](?![a-z]))?)(?!\d)")
# The variable that turns each mode on, and the code that the driver then ignores.
_MODES = {"ptx-only": ("CUDA_FORCE_PTX_JIT", "sm"), "no-ptx": ("CUDA_DISABLE_PTX_JIT", "compute")}
_NAMED = {"volta": "7.0", "turing": "7.5", "ampere": "8.0", "ada": "8.9", "hopper": "9.0", "blackwell": "10.0"}


class Nvidia(Vendor):
    prefixes = ("sm_", "compute_")
    section = ".nv_fatbin"
    unlinked_section = "__nv_relfatbin"
    visible_variable = "CUDA_VISIBLE_DEVICES"
    magic = re.escape(struct.pack("<I", 0xBA55ED50))
    host_files = ("/proc/driver/nvidia/version", "/proc/driver/nvidia/gpus/*/information")

    def read_module(self, data: Data, at: int, end: int) -> tuple[list[Entry], int]:
        _, _, header, length = _CONTAINER.unpack_from(data, at)
        at, last = at + header, at + header + length
        if header < _CONTAINER.size or last > end:
            raise ValueError
        entries: list[Entry] = []
        for _ in range(MOST_ENTRIES):
            if at == last:
                return entries, last
            kind, _, header, size, _, _, minor, major, number, _, _, flags = _ENTRY.unpack_from(data, at)
            at += header + size
            if header < _ENTRY.size or at > last:
                raise ValueError
            name = f"{number}{'a' if flags & _EXACT else 'f' if flags & _FAMILY else ''}"
            if kind == _PTX:
                entries.append(Entry("compute_" + name, f"{major}.{minor}", header + size, bool(flags & _ZSTD)))
            elif kind == _CUBIN:
                entries.append(Entry("sm_" + name, "", header + size, bool(flags & _ZSTD)))
        raise ValueError

    def runs(self, target: str, gpu: str) -> bool:
        gpu, *modes = gpu.split(":")
        code, card = _TARGET.fullmatch(target), _TARGET.fullmatch(gpu)
        if not code or not card or any(_MODES[each][1] == code[1] for each in modes if each in _MODES):
            return False
        built, has = (int(code[2]), int(code[3])), (int(card[2]), int(card[3]))
        if code[4] == "a":
            return built == has
        return built <= has and (built[0] == has[0] or (code[1] == "compute" and not code[4]))

    def targets_for(self, gpu: str) -> list[str]:
        numbers = range(30, int(gpu[len("sm_") :]) + 1)
        every = (f"{kind}_{each}{end}" for kind in ("sm", "compute") for each in numbers for end in ("", "a", "f"))
        return [each for each in every if self.runs(each, gpu)]

    def gpu_of(self, target: str) -> str:
        return target.rstrip("af")

    def needs_jit(self, target: str) -> bool:
        return target.startswith("compute_")

    def is_specific(self, target: str) -> bool:
        return target.endswith(("a", "f"))

    def parse_gpu(self, text: str) -> str | None:
        found = re.fullmatch(r"(?:sm_?(\d+)|(\d\d?)\.(\d))[af]?", text)
        return found.expand(r"sm_\1\2\3") if found else None

    def from_arch_list(self, word: str) -> str | None:
        word = word.replace("+ptx", "")
        return self.parse_gpu(_NAMED.get(word, word))

    def to_arch_list(self, gpu: str) -> str:
        return f"{gpu[3:-1]}.{gpu[-1]}"

    def is_named_in(self, path: str) -> bool:
        return bool(re.search(r"sm_?\d\d", path))

    def kernel_file_targets(self, path: str) -> list[str]:
        return [f"sm_{each}" for each in _IN_A_PATH.findall(path)] if path.endswith(".cubin") else []

    def features(self, env: Mapping[str, str], given: tuple[str, ...]) -> tuple[str, ...]:
        return (*given, *(mode for mode, (variable, _) in _MODES.items() if env.get(variable) == "1"))

    def sets_mode(self, env: Mapping[str, str]) -> str:
        return " and ".join(_MODES[each][0] for each in self.features(env, ()))

    def gpus_needed(self, visible: str) -> int | None:
        """The list ends at its first entry that names no GPU, and is void if it names one twice."""
        if visible.startswith(("GPU-", "MIG-")):
            return 0
        listed = re.match(r"\s*\d{1,9}(\s*,\s*\d{1,9})*", visible)
        numbers = [int(each) for each in listed[0].split(",")] if listed else []
        return numbers[0] + 1 if numbers and len(set(numbers)) == len(numbers) else None

    def read_host(self, text: str) -> Host:
        version = re.search(r"NVRM version:.*?\s(\d{3,4}(?:\.\d{1,9}){1,3})\s", text)
        return Host(tuple(re.findall(r"(?m)^Model:\s*(.*\S)", text)), version[1] if version else None)


VENDOR = Nvidia()
