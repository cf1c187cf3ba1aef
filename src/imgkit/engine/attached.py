"""The output of a container or of a command in one, which the engine sends in frames."""

import contextlib
import io
import threading
from collections.abc import Iterable, Iterator

from imgkit.engine.hijack import Wire
from imgkit.util.tars import ChunkReader

STDOUT, STDERR = 1, 2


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
