"""gRPC over a connection to the engine that has left HTTP/1. gRPC's own library cannot take over a connection."""

import contextlib
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from h2 import events as frames
from h2 import frame_buffer
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.exceptions import H2Error, StreamClosedError
from h2.settings import SettingCodes

from imgkit.engine.wire import Wire

OK, NOT_FOUND, UNIMPLEMENTED = 0, 5, 12
_WINDOW = 1 << 24
_BATCH = 1 << 18
# A failed build's last headers quote the Dockerfile and the failed step, in frames of 16 KiB.
_HEADER_BYTES = 1 << 26
frame_buffer.CONTINUATION_BACKLOG = _HEADER_BYTES >> 14


class Called(NamedTuple):
    call: int
    headers: dict[str, str]


class Received(NamedTuple):
    call: int
    message: bytes


class Ended(NamedTuple):
    call: int
    status: int
    error: str


class Channel:
    """For one thread. What is sent goes out while `events` is being read."""

    def __init__(self, wire: Wire, *, serves: bool = False) -> None:
        self._wire = wire
        self._h2 = H2Connection(H2Configuration(client_side=not serves, header_encoding="utf-8"))
        self._h2.initiate_connection()
        self._h2.update_settings(
            {
                SettingCodes.INITIAL_WINDOW_SIZE: _WINDOW,
                SettingCodes.MAX_HEADER_LIST_SIZE: _HEADER_BYTES,
                SettingCodes.MAX_FRAME_SIZE: _BATCH,
            }
        )
        # h2 would raise it only for the read after the acknowledgement, and a large frame may come in the same one.
        self._h2.max_inbound_frame_size = _BATCH
        self._h2.increment_flow_control_window(_WINDOW)
        self._incoming: dict[int, bytearray] = defaultdict(bytearray)
        self._outgoing: dict[int, bytearray] = defaultdict(bytearray)
        self._streams: dict[int, deque[Iterator[bytes]]] = defaultdict(deque)
        self._endings: dict[int, int | None] = {}

    def call(self, method: str, request: bytes) -> int:
        call = self._h2.get_next_available_stream_id()
        start = {":method": "POST", ":scheme": "http", ":path": method, ":authority": "localhost"}
        self._h2.send_headers(call, (start | {"content-type": "application/grpc", "te": "trailers"}).items())
        self.send(call, request)
        self.end(call, None)
        return call

    def send(self, call: int, message: bytes) -> None:
        self._outgoing[call] += b"\0" + len(message).to_bytes(4, "big") + message

    def stream(self, call: int, messages: Iterator[bytes]) -> None:
        """Sends them after those of earlier streams. Each is taken only when the other side has room for it."""
        self._streams[call].append(messages)

    def end(self, call: int, status: int | None = OK) -> None:
        """Only the serving side gives a status."""
        self._outgoing.setdefault(call, bytearray())
        self._endings[call] = status

    def events(self) -> Iterator[Called | Received | Ended]:
        """Raises ConnectionError once the other side has gone."""
        try:
            while True:
                self._flush()
                if not (data := self._wire.receive()):
                    raise ConnectionError("it closed the connection")
                for event in self._h2.receive_data(data):
                    yield from self._translate(event)
        except H2Error as error:
            raise ConnectionError(f"it broke the rules of HTTP/2: {error}") from None

    def _translate(self, event: frames.Event) -> Iterator[Called | Received | Ended]:
        if isinstance(event, frames.RequestReceived):
            with contextlib.suppress(StreamClosedError):
                self._h2.send_headers(event.stream_id, [(":status", "200"), ("content-type", "application/grpc")])
                yield Called(event.stream_id, _named(event))
        elif isinstance(event, frames.ResponseReceived | frames.TrailersReceived):
            if "grpc-status" in (headers := _named(event)):
                yield Ended(event.stream_id, int(headers["grpc-status"]), unquote(headers.get("grpc-message", "")))
        elif isinstance(event, frames.StreamReset) and event.error_code:
            yield Ended(event.stream_id, -1, f"the call was cut off with {event.error_code!r}")
        elif isinstance(event, frames.DataReceived):
            self._h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            pending = self._incoming[event.stream_id]
            pending += event.data
            while len(pending) >= (end := 5 + int.from_bytes(pending[1:5], "big")):
                message = bytes(pending[5:end])
                del pending[:end]
                yield Received(event.stream_id, message)

    def _flush(self) -> None:
        # Short answers go first, so that a large file cannot keep a health check waiting.
        for call in sorted({*self._outgoing, *self._streams}, key=lambda call: (call in self._streams, call)):
            with contextlib.suppress(StreamClosedError):  # the other side has cancelled this call
                if not self._drain(call):
                    continue
                if call in self._endings:
                    self._send_end(call, self._endings.pop(call))
            del self._outgoing[call]
            self._streams.pop(call, None)
        self._wire.send(self._h2.data_to_send())

    def _drain(self, call: int) -> bool:
        """Whether all has gone."""
        pending, streams = self._outgoing[call], self._streams.get(call)
        while True:
            while streams and len(pending) < _BATCH:
                if (message := next(streams[0], None)) is None:
                    streams.popleft()
                else:
                    self.send(call, message)
            while size := min(len(pending), self._room(call)):
                self._h2.send_data(call, bytes(pending[:size]))
                del pending[:size]
            if pending or not streams:
                return not pending
            self._wire.send(self._h2.data_to_send())

    def _send_end(self, call: int, status: int | None) -> None:
        if status is None:
            self._h2.end_stream(call)
        else:
            self._h2.send_headers(call, [("grpc-status", str(status))], end_stream=True)

    def _room(self, call: int) -> int:
        return min(self._h2.local_flow_control_window(call), self._h2.max_outbound_frame_size)


def _named(event: frames.RequestReceived | frames.ResponseReceived | frames.TrailersReceived) -> dict[str, str]:
    """The values of a header that comes several times are joined, a line each."""
    values: dict[str, list[str]] = defaultdict(list)
    for name, value in event.headers:
        values[str(name)].append(str(value))
    return {name: "\n".join(each) for name, each in values.items()}
