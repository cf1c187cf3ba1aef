"""Sections of GPU code, with true headers around kernels that are only padding."""

import re
import struct
import zlib

import zstandard


def fatbin(*targets, isa="8.7", zstd=False):
    """One module."""
    entries, (major, minor) = b"", map(int, isa.split("."))
    for target in targets:
        kind, number, suffix = re.fullmatch(r"(sm|compute)_(\d+)([af]?)", target).groups()
        flags = {"": 0, "a": 0x100000, "f": 0x200000}[suffix] | 0x8000 * zstd
        entries += struct.pack(
            "<HHIQIIHHIIIQ16x", 1 + (kind == "sm"), 0x101, 64, 8, 0, 0, minor, major, int(number), 0, 0, flags
        )
        entries += bytes(8)
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries


def bundle(*targets):
    names = [b"host-x86_64-unknown-linux--", *(f"hipv4-amdgcn-amd-amdhsa--{each}".encode() for each in targets)]
    table = b"".join(struct.pack("<QQQ", 512 + 8 * n, 8, len(name)) + name for n, name in enumerate(names))
    return (b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(names)) + table).ljust(512 + 8 * len(names), b"\0")


def packed(data, version, method):
    body = zstandard.compress(data) if method == "zstd" else zlib.compress(data)
    sizes = {1: ("I", len(data)), 2: ("II", 24 + len(body), len(data)), 3: ("QQ", 32 + len(body), len(data))}[version]
    return b"CCOB" + struct.pack(f"<HH{sizes[0]}8x", version, method == "zstd", *sizes[1:]) + body


def with_section(name, data):
    """C source that puts the bytes in a section."""
    return f'__attribute__((section("{name}"))) const unsigned char code[] = {{{",".join(map(str, data))}}};'
