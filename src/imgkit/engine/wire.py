"""The connection under a response, for when the engine goes on in another protocol."""

import contextlib
import os
import socket
from typing import Any


class Wire:
    def __init__(self, response: Any) -> None:
        self._response = response
        # Through the reader that parsed the response, which may already hold what came after it.
        self._reader = response.raw._fp.fp

    def receive(self) -> bytes:
        """Empty at the end."""
        return bytes(self._reader.read1(1 << 18))

    def send(self, data: bytes) -> None:
        self._reader.raw._sock.sendall(data)

    def hang_up(self) -> None:
        """Any thread may call this, to end a read that waits."""
        with contextlib.suppress(OSError, ValueError), socket.socket(fileno=os.dup(self._reader.fileno())) as own:
            own.shutdown(socket.SHUT_RDWR)
