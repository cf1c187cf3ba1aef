"""AMD: Clang's offload bundles, plain or compressed, with targets such as gfx90a:xnack-."""

from __future__ import annotations

import contextlib
import functools
import re
import struct
import zlib
from typing import Any, Mapping, Sequence

from ..files import Data
from . import MOST_TARGETS, Entry, Host, Vendor

_BUNDLE, _PACKED = b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB"
# By the version of a packed bundle's header: its length, and the form of the bundle's own. The first has none.
_PACKED_HEADERS = {1: (20, ""), 2: (24, "<I"), 3: (32, "<Q")}
_ZLIB, _ALIGNMENT = 0, 4096
_TABLE_BYTES, _PACKED_BYTES = 1 << 16, 1 << 18
# The members of each generic target, from LLVM's AMDGPU guide.
_GENERIC = {
    "gfx9-generic": r"gfx90[02469c]",
    "gfx9-4-generic": r"gfx9(4[012]|50)",
    "gfx10-1-generic": r"gfx101\d",
    "gfx10-3-generic": r"gfx103\d",
    "gfx11-generic": r"gfx11[05]\d",
    "gfx11-7-generic": r"gfx117\d",
    "gfx12-generic": r"gfx120\d",
    "gfx12-5-generic": r"gfx125\d",
    "gfx13-generic": r"gfx131\d",
    "amdgcnspirv": r"gfx\w+",
}
# rocBLAS, hipBLASLt, MIOpen and AITER keep kernels in files or folders that are named for the target.
_KERNEL_FILES = (".hsaco", ".co", ".dat", ".kdb", ".aks2", ".kpack")
_PACK = re.compile(r"(.+)_(gfx[\d-]+generic|gfx(?:1\d{3}|[6-9]\d[0-9a-f]))((?:[:_-](?:xnack|sramecc)[+-])*)\.kpack")
_MODE = re.compile(r"(?:xnack|sramecc)[+-]")
# AOTriton names a family with x for any digit, and MIOpen writes the number of compute units right after the target.
_IN_A_PATH = re.compile(r"(?<![a-z0-9])gfx(?:[\d-]+generic|1\d[\dx]{2}|[6-9]\d[0-9a-fx])(?![a-z0-9])")
_OF_MIOPEN = re.compile(r"/miopen/db/(gfx(?:1\d{3}|[6-9]\d[0-9a-f]))[^/]*\.(?:kdb|db|db\.txt|fdb\.txt)$")


class Amd(Vendor):
    prefixes = ("gfx", "amdgcn")
    section = ".hip_fatbin"
    magic = _BUNDLE + b"|" + _PACKED
    host_files = ("/sys/class/kfd/kfd/topology/nodes/*/properties",)
    override_variable = "HSA_OVERRIDE_GFX_VERSION"

    def read_module(self, data: Data, at: int, end: int) -> tuple[list[Entry] | None, int]:
        try:
            return _bundle(data, at, end)
        except zlib.error as error:
            raise ValueError from error

    def runs(self, target: str, gpu: str) -> bool:
        """Code that names a mode, such as xnack+, does not load in the opposite one."""
        (name, *wanted), (card, *modes) = target.split(":"), gpu.split(":")
        if any(each[:-1] == mode[:-1] and each != mode for each in wanted for mode in modes):
            return False
        members = _GENERIC.get(name) or ("gfx" + re.escape(name[3:]).replace("x", r"\w") if name[-1] == "x" else "")
        return bool(re.fullmatch(members, card)) if members else name == card

    def targets_for(self, gpu: str) -> list[str]:
        return [each for each in (gpu, *_GENERIC) if self.runs(each, gpu)]

    def gpu_of(self, target: str) -> str:
        return target.partition(":")[0]

    def is_generic(self, target: str) -> bool:
        return self.gpu_of(target) in _GENERIC

    def parse_gpu(self, text: str) -> str | None:
        found = re.fullmatch(r"(gfx[\da-f]+)(:.*)?", text)
        return found[1] if found else None

    def is_named_in(self, path: str) -> bool:
        return bool(re.search(r"gfx\d", path))

    def kernel_file_targets(self, path: str) -> list[str]:
        if database := _OF_MIOPEN.search(path):
            return [database[1]]
        return _IN_A_PATH.findall(path) if path.endswith(_KERNEL_FILES) else []

    def read_host(self, text: str) -> Host:
        numbers = map(int, re.findall(r"(?m)^gfx_target_version ([1-9]\d{4,5})$", text))
        return Host(tuple(f"gfx{number // 10000}{number // 100 % 100:x}{number % 100:x}" for number in numbers))

    def features(self, env: Mapping[str, str], given: tuple[str, ...]) -> tuple[str, ...]:
        """XNACK is off unless HSA_XNACK turns it on."""
        xnack = {"1": "xnack+", "0": "xnack-"}.get(env.get("HSA_XNACK", ""))
        others = tuple(each for each in given if not each.startswith("xnack"))
        return (*others, xnack or next((each for each in given if each not in others), "xnack-"))

    def sets_mode(self, env: Mapping[str, str]) -> str:
        return "HSA_XNACK"

    def packs(self, names: Sequence[str]) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for each in filter(None, map(_PACK.fullmatch, sorted(names))):
            found.setdefault(each[1] + "_*.kpack", []).append(
                each[2] + "".join(":" + mode for mode in _MODE.findall(each[3]))
            )
        return found

    def override(self, env: Mapping[str, str], gpu: str) -> tuple[str, bool] | None:
        """It can work only among the members of one generic target. gfx908 and gfx90a are in none."""
        found = re.fullmatch(r"(\d{1,2})\.(\d)\.(\d{1,2})", env.get(self.override_variable, ""))
        target = f"gfx{found[1]}{found[2]}{int(found[3]):x}" if found else gpu
        families = (members for name, members in _GENERIC.items() if name.startswith("gfx"))
        can_work = any(re.fullmatch(each, target) and re.fullmatch(each, gpu) for each in families)
        return None if target == gpu else (target, can_work)


def _bundle(data: Data, at: int, end: int) -> tuple[list[Entry] | None, int]:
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


def _table(data: bytes) -> tuple[list[Entry], int]:
    """A bundle's targets, and its length."""
    [count], at = struct.unpack_from("<Q", data, len(_BUNDLE)), len(_BUNDLE) + 8
    if not data.startswith(_BUNDLE) or count > MOST_TARGETS:
        raise ValueError
    entries, length = [], at
    for _ in range(count):
        offset, size, letters = struct.unpack_from("<QQQ", data, at)
        at += 24 + letters
        if at > len(data):
            raise ValueError
        target = re.search(rb"(gfx[\w:+-]+|amdgcnspirv)$", data[at - letters : at][-256:])
        entries += [Entry(target[0].decode(), "", size)] if target else []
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


VENDOR = Amd()
