"""Turns a list of Linux system calls and jumps into a static executable for amd64 or arm64.

The language has no variables and no arithmetic. All that a program knows is RESULT, what its last call returned.
"""

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Literal, NamedTuple


class Special(Enum):
    RESULT = "what the last call returned"
    BUFFER = "the address of BUFFER_BYTES to write in"


RESULT, BUFFER = Special.RESULT, Special.BUFFER
BUFFER_BYTES = 1 << 16
When = Literal["always", "failed", "nothing"]


class Call:
    """A system call. Bytes are passed as the address of a copy that the kernel may write to."""

    def __init__(self, name: str, *arguments: int | bytes | Special) -> None:
        self.name, self.arguments = name, arguments


@dataclass(frozen=True)
class Jump:
    """To a label. RESULT is below 0 where the call `failed`, and it gave `nothing` where RESULT is that or 0."""

    label: str
    when: When = "always"


# A string is a label.
Statement = Call | Jump | str

_NUMBERS = {
    "read": {"amd64": 0, "arm64": 63},
    "write": {"amd64": 1, "arm64": 64},
    "socket": {"amd64": 41, "arm64": 198},
    "connect": {"amd64": 42, "arm64": 203},
    "sendto": {"amd64": 44, "arm64": 206},
    "exit_group": {"amd64": 231, "arm64": 94},
    "openat": {"amd64": 257, "arm64": 56},
    "ppoll": {"amd64": 271, "arm64": 73},
    "dup3": {"amd64": 292, "arm64": 24},
}


def _amd64_call(number: int, arguments: Sequence[int | None]) -> bytes:
    code = b""
    for register, value in zip((7, 6, 2, 10, 8, 9), arguments, strict=False):  # rdi, rsi, rdx, r10, r8, r9
        high, low = divmod(register, 8)
        if value is None:
            code += bytes([0x48 | high, 0x89, 0xC0 | low])  # mov register, rax
        else:
            code += struct.pack("<BBI", 0x40 | high, 0xB8 | low, value)  # mov register, value
    return code + struct.pack("<BI", 0xB8, number) + b"\x0f\x05"  # mov eax, number; syscall


def _amd64_jump(when: When, distance: int) -> bytes:
    branch = {"always": b"\xe9", "failed": b"\x0f\x8c", "nothing": b"\x0f\x8e"}[when]  # jmp, jl, jle
    code = b"\x48\x85\xc0" + branch  # test rax, rax
    return code + struct.pack("<i", distance - len(code) - 4)


def _arm64_call(number: int, arguments: Sequence[int | None]) -> bytes:
    words = []
    for register, value in reversed([*enumerate(arguments), (8, number)]):  # x0 last, since RESULT is in it
        if value is None:
            words.append(0xAA0003E0 | register)  # mov register, x0
        else:
            words.append(0xD2800000 | (value & 0xFFFF) << 5 | register)  # movz register, low half
            words.append(0xF2A00000 | (value >> 16) << 5 | register)  # movk register, high half, lsl 16
    return struct.pack(f"<{len(words) + 1}I", *words, 0xD4000001)  # svc 0


def _arm64_jump(when: When, distance: int) -> bytes:
    condition = {"always": 0xE, "failed": 0xB, "nothing": 0xD}[when]  # al, lt, le
    words = (distance - 4) // 4 & 0x7FFFF
    return struct.pack("<II", 0xF100001F, 0x54000000 | words << 5 | condition)  # cmp x0, 0; b.condition


class _Cpu(NamedTuple):
    """`call` takes None for RESULT. `jump` takes the distance from its own first byte."""

    machine: int
    call: Callable[[int, Sequence[int | None]], bytes]
    jump: Callable[[When, int], bytes]


CPUS = {"amd64": _Cpu(62, _amd64_call, _amd64_jump), "arm64": _Cpu(183, _arm64_call, _arm64_jump)}

# The file is mapped twice, to run and to write, since a host may forbid memory that allows both.
_CODE, _DATA, _BUFFER = 0x400000, 0x500000, 0x510000
_HEADER, _SEGMENT = struct.Struct("<16sHHIQQQIHHHHHH"), struct.Struct("<IIQQQQQQ")
_HEADERS_BYTES = _HEADER.size + 3 * _SEGMENT.size


def assemble(program: Sequence[Statement], arch: str) -> bytes:
    cpu = CPUS[arch]
    data = b""
    addresses: dict[bytes | Special, int | None] = {RESULT: None, BUFFER: _BUFFER}
    for argument in (each for call in program if isinstance(call, Call) for each in call.arguments):
        if isinstance(argument, bytes) and argument not in addresses:
            addresses[argument] = _DATA + _HEADERS_BYTES + len(data)
            data += argument + bytes(8 - len(argument) % 8)  # which also ends a string

    labels = {statement: 0 for statement in program if isinstance(statement, str)}
    for _ in ("find the labels", "jump to them"):
        code = b""
        for statement in program:
            if isinstance(statement, str):
                labels[statement] = len(code)
            elif isinstance(statement, Jump):
                code += cpu.jump(statement.when, labels[statement.label] - len(code))
            else:
                values = [each if isinstance(each, int) else addresses[each] for each in statement.arguments]
                code += cpu.call(_NUMBERS[statement.name][arch], values)
    return _executable(cpu.machine, data, code)


def _executable(machine: int, data: bytes, code: bytes) -> bytes:
    start = _HEADERS_BYTES + len(data)
    size = start + len(code)
    load, stack, read_and_run, read_and_write, largest_page = 1, 0x6474E551, 5, 6, 1 << 16
    kind = (b"\x7fELF\x02\x01\x01", 2, machine, 1)  # 64 bits, little-endian; an executable at a fixed address
    return b"".join(
        [
            _HEADER.pack(*kind, _CODE + start, _HEADER.size, 0, 0, _HEADER.size, _SEGMENT.size, 3, 0, 0, 0),
            _SEGMENT.pack(load, read_and_run, 0, _CODE, _CODE, size, size, largest_page),
            _SEGMENT.pack(load, read_and_write, 0, _DATA, _DATA, size, _BUFFER + BUFFER_BYTES - _DATA, largest_page),
            _SEGMENT.pack(stack, read_and_write, 0, 0, 0, 0, 0, 16),
            data,
            code,
        ]
    )
