"""Decodes what an engine streams: JSON lines, text, and the frames of a container's output."""

import contextlib
import io
import json
import threading
from collections.abc import Iterable, Iterator
from typing import Any

from imgkit.engine.hijack import Wire
from imgkit.util.tars import ChunkReader

STDOUT, STDERR = 1, 2
_LONGEST_LINE = 1 << 16


def frames(chunks: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    """Each stream and its data. A frame has a byte for the stream, three of padding, and four for the size."""
    reader = io.BufferedReader(ChunkReader(chunks))
    while len(header := reader.read(8)) == 8:
        yield header[0], reader.read(int.from_bytes(header[4:], "big"))


class Attached:
    """A command's input and output. `late` is set once it has been given up."""

    def __init__(self, id: str, wire: Wire) -> None:
        self.id, self._wire = id, wire
        self.frames = frames(self._chunks())
        self.late = threading.Event()

    def _chunks(self) -> Iterator[bytes]:
        with contextlib.suppress(ConnectionResetError):  # how it ends where the command left input unread
            yield from iter(self._wire.receive, b"")

    def send(self, data: bytes) -> None:
        """What a command that has ended did not take is dropped, and its output can still be read."""
        with contextlib.suppress(ConnectionError):
            self._wire.send(data)

    def give_up(self) -> None:
        self.late.set()
        self._wire.hang_up()


def objects(chunks: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    """JSON objects, one a line. Anything else is passed on as output."""
    pending = bytearray()
    for chunk in chunks:
        pending += chunk
        if b"\n" in chunk:
            *whole, pending = pending.split(b"\n")
            yield from (_object(line) for line in whole if line.strip())
    if pending.strip():
        yield _object(pending)


def _object(line: bytearray) -> dict[str, Any]:
    text = line.decode(errors="replace")
    try:
        found = json.loads(text)
    except (ValueError, RecursionError):
        found = None
    return found if isinstance(found, dict) else {"stream": text + "\n"}


def error_of(event: dict[str, Any]) -> str:
    detail = event.get("errorDetail")
    message = detail.get("message") if isinstance(detail, dict) else None
    return str(message or event.get("error") or detail or "")


class Lines:
    """Gathers bytes into whole lines. A line that never ends is cut, so that memory stays bounded."""

    def __init__(self) -> None:
        self._pending = b""

    def feed(self, data: bytes) -> str:
        """The lines that `data` completes, each with its newline."""
        data = self._pending + data
        end = data.rfind(b"\n") + 1
        if len(data) - end > _LONGEST_LINE:
            cut = data.rfind(b"\r") + 1 or data.rfind(b" ") + 1
            end = cut if len(data) - cut <= _LONGEST_LINE else len(data)
            self._pending = data[end:]
            return data[:end].decode(errors="replace") + "\n"
        self._pending = data[end:]
        return data[:end].decode(errors="replace")

    def flush(self) -> str:
        return self.feed(b"\n") if self._pending else ""
