"""The requests of a `service` check, and the record of how the service behaved."""

import re
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from ipaddress import IPv6Address, ip_address
from typing import ClassVar

from imgkit.facts.request import Command

# What the container's own name resolves to. It stands in for the address that a network would give it.
OWN_ADDRESS = "127.0.1.1"
# Linux's, from 1, since this host's may differ.
SIGNALS = (
    *("HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2", "PIPE", "ALRM"),
    *("TERM", "STKFLT", "CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG", "XCPU", "XFSZ", "VTALRM", "PROF"),
    *("WINCH", "IO", "PWR", "SYS"),
)
_LISTENING = re.compile(r"^ *\d+: ([0-9A-F]{8}|[0-9A-F]{32}):([0-9A-F]{4}) \S+ 0A ", re.MULTILINE)


@dataclass(frozen=True)
class Query:
    method: str
    path: str
    json: str | None = None
    headers: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True, kw_only=True)
class Serve(Command):
    """The image as `docker run` starts it, with `argv`, if any, as its command. Its facts are a Life."""

    port: int | None
    ready: str | None
    queries: tuple[Query, ...]
    stops_within: float
    files: Mapping[str, bytes]
    is_probed: ClassVar[bool] = False


@dataclass(frozen=True)
class Reply:
    """`error` says why it is not whole. A body that was `cut` went on past the limit."""

    status: int | None = None
    body: str = ""
    cut: bool = False
    error: str = ""

    @property
    def is_ready(self) -> bool:
        """As Kubernetes' probes have it."""
        return self.status is not None and 200 <= self.status < 400


@dataclass(frozen=True, order=True)
class Listener:
    address: str
    port: int

    def __str__(self) -> str:
        return f"[{self.address}]:{self.port}" if ":" in self.address else f"{self.address}:{self.port}"

    @property
    def is_private(self) -> bool:
        return self.address != OWN_ADDRESS and ip_address(self.address).is_loopback


@dataclass(frozen=True)
class Inside:
    """The container's listening sockets, the name of its PID 1, and the signals for which that has a handler."""

    listeners: tuple[Listener, ...] = ()
    program: str = ""
    handled: tuple[str, ...] = ()

    @classmethod
    def read(cls, text: str) -> "Inside":
        """From lines of /proc/net/tcp, /proc/net/tcp6 and /proc/1/status."""
        listeners = {Listener(_address(address), int(port, 16)) for address, port in _LISTENING.findall(text)}
        status = dict(re.findall(r"^(Name|SigCgt):\t(.*)", text, re.MULTILINE))
        mask = int(status.get("SigCgt", "0"), 16)
        handled = tuple(f"SIG{name}" for bit, name in enumerate(SIGNALS) if mask >> bit & 1)
        return cls(tuple(sorted(listeners)), status.get("Name", ""), handled)

    def on(self, port: int) -> list[Listener]:
        """First those that another host could reach."""
        return sorted((each for each in self.listeners if each.port == port), key=lambda each: each.is_private)


def _address(digits: str) -> str:
    """The kernel prints each 32 bits as a little-endian number."""
    words = struct.unpack(f"<{len(digits) // 8}I", bytes.fromhex(digits))
    address = ip_address(struct.pack(f">{len(words)}I", *words))
    return str((address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address)


def signal_name(written: str | int) -> str:
    """Of 15, term or SIGTERM."""
    text = str(written).upper().removeprefix("SIG")
    if text.isdigit():
        return f"SIG{SIGNALS[int(text) - 1]}" if 0 < int(text) <= len(SIGNALS) else f"signal {text}"
    return f"SIG{text}"


@dataclass(frozen=True)
class Exit:
    code: int
    out_of_memory: bool = False

    def __str__(self) -> str:
        if self.out_of_memory:
            return f"ran out of memory, and exited with code {self.code}"
        by_signal = f" (killed by {signal_name(self.code - 128)})" if 128 < self.code <= 192 else ""
        return f"exited with code {self.code}{by_signal}"


@dataclass(frozen=True)
class Health:
    """The last of `tries` runs of the HEALTHCHECK. `code` is None where it gave none, and `output` says why."""

    command: str
    code: int | None
    output: str
    tries: int

    @property
    def lacks_program(self) -> bool:
        return self.code in (126, 127) or (bool(self.code) and ": not found" in self.output)


@dataclass(frozen=True)
class Stop:
    """`exit` is None if it still ran after `seconds`."""

    signal: str
    seconds: float
    exit: Exit | None


@dataclass(kw_only=True)
class Life:
    """`died` is how it ended before it was asked to.

    `cause` is what its log says of that, and `lost_child` how a process that it needs has died.
    `readiness` is the last reply to `ready`. `ipv6_only` is set where a socket on :: refused IPv4.
    """

    port: int = 0
    died: Exit | None = None
    cause: str = ""
    lost_child: str = ""
    inside: Inside = Inside()
    ipv6_only: bool = False
    ready: bool = False
    waited: float = 0.0
    readiness: Reply | None = None
    replies: tuple[Reply, ...] = ()
    health: Health | None = None
    stop: Stop | None = None
