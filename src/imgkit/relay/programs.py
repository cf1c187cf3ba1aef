"""The programs' source. Their constants are Linux's, whatever this host is."""

import struct
from collections.abc import Sequence
from ipaddress import ip_address

from imgkit.relay.assembler import BUFFER, BUFFER_BYTES, RESULT, Call, Jump, Statement, assemble

CONNECTED = b"+"
_STDIN, _STDOUT, _OPENED = 0, 1, 9
_AF_INET, _AF_INET6, _SOCK_STREAM, _POLLIN, _MSG_NOSIGNAL = 2, 10, 1, 1, 0x4000


def printer(paths: Sequence[str], arch: str) -> bytes:
    """Prints those of the files that exist. The engine's own way to read a file does not reach /proc."""
    program: list[Statement] = []
    for path in paths:
        program += [
            Call("openat", 0, path.encode(), 0),
            Jump(f"after {path}", "failed"),
            Call("dup3", RESULT, _OPENED, 0),
            f"copy {path}",
            Call("read", _OPENED, BUFFER, BUFFER_BYTES),
            Jump(f"after {path}", "nothing"),
            Call("write", _STDOUT, BUFFER, RESULT),
            Jump(f"copy {path}"),
            f"after {path}",
        ]
    return assemble([*program, Call("exit_group", 0)], arch)


def connector(host: str, port: int, arch: str) -> bytes:
    """Connects, prints CONNECTED, and joins the connection to its input and output until either side ends.

    It is one process, so that the server, as PID 1, is left no orphan to reap.
    """
    address = ip_address(host)
    family = _AF_INET if address.version == 4 else _AF_INET6
    rest = address.packed + bytes(8) if address.version == 4 else bytes(4) + address.packed + bytes(4)
    sockaddr = struct.pack("<H", family) + struct.pack(">H", port) + rest
    server, client = (struct.pack("<ihh", descriptor, _POLLIN, 0) for descriptor in (_OPENED, _STDIN))
    forever, at_once = 0, bytes(16)
    program: list[Statement] = [
        Call("socket", family, _SOCK_STREAM, 0),
        Call("dup3", RESULT, _OPENED, 0),
        Call("connect", _OPENED, sockaddr, len(sockaddr)),
        Jump("end", "failed"),
        Call("write", _STDOUT, CONNECTED, len(CONNECTED)),
        "wait",
        Call("ppoll", server + client, 2, forever, 0, 0),
        Call("ppoll", server, 1, at_once, 0, 0),
        Jump("send", "nothing"),
        Call("read", _OPENED, BUFFER, BUFFER_BYTES),
        Jump("end", "nothing"),
        Call("write", _STDOUT, BUFFER, RESULT),
        Jump("wait"),
        "send",
        Call("read", _STDIN, BUFFER, BUFFER_BYTES),
        Jump("end", "nothing"),
        # A server may answer and hang up before it has read everything, and that answer still counts.
        Call("sendto", _OPENED, BUFFER, RESULT, _MSG_NOSIGNAL, 0, 0),
        Jump("wait"),
        "end",
        Call("exit_group", 0),
    ]
    return assemble(program, arch)
