"""gRPC over any stream to the engine. gRPC's own library cannot take over a connection."""

import contextlib
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from urllib.parse import unquote

from h2 import events as frames
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.exceptions import H2Error, StreamClosedError
from h2.settings import SettingCodes

from imgkit.engine.hijack import Stream

OK, NOT_FOUND, UNIMPLEMENTED = 0, 5, 12
_WINDOW = 1 << 24
_BATCH = 1 << 18
# A failed build's last headers quote the Dockerfile and the failed step, in frames of 16 KiB.
_HEADER_BYTES = 1 << 26
# h2 takes a block of headers in 64 frames at most.
_FRAME_BYTES = _HEADER_BYTES // 64
_PREFACE_BYTES, _FRAME_HEAD, _CONTINUATION, _END_HEADERS = 24, 9, 0x9, 0x4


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

    def __init__(self, wire: Stream, *, serves: bool = False) -> None:
        self._wire, self._joiner = wire, _Joiner(_PREFACE_BYTES if serves else 0)
        self._h2 = H2Connection(H2Configuration(client_side=not serves, header_encoding="utf-8"))
        self._h2.initiate_connection()
        self._h2.update_settings(
            {
                SettingCodes.INITIAL_WINDOW_SIZE: _WINDOW,
                SettingCodes.MAX_HEADER_LIST_SIZE: _HEADER_BYTES,
                SettingCodes.MAX_FRAME_SIZE: _FRAME_BYTES,
            }
        )
        # h2 would raise it only for the read after the acknowledgement, and a large frame may come in the same one.
        self._h2.max_inbound_frame_size = _FRAME_BYTES
        self._h2.increment_flow_control_window(_WINDOW)
        self._incoming: dict[int, bytearray] = defaultdict(bytearray)
        self._outgoing: dict[int, bytearray] = defaultdict(bytearray)
        self._streams: dict[int, deque[Iterator[bytes]]] = defaultdict(deque)
        self._endings: dict[int, int | None] = {}

    def call(self, method: str, request: bytes) -> int:
        self.send(call := self.begin(method), request)
        self.end(call, None)
        return call

    def begin(self, method: str, metadata: Iterable[tuple[str, str]] = ()) -> int:
        """A call to which any number of messages can be sent."""
        call = self._h2.get_next_available_stream_id()
        start = {":method": "POST", ":scheme": "http", ":path": method, ":authority": "localhost"}
        self._h2.send_headers(
            call, [*start.items(), ("content-type", "application/grpc"), ("te", "trailers"), *metadata]
        )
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
                self.flush()
                if not (data := self._wire.receive()):
                    raise ConnectionError("it closed the connection")
                for event in self._h2.receive_data(self._joiner.feed(data)):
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
            elif (status := headers.get(":status", "200")) != "200" or "grpc" not in headers.get(
                "content-type", "grpc"
            ):
                yield Ended(event.stream_id, -1, f"the answer is HTTP {status}, and not gRPC")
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

    def flush(self) -> None:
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


class _Joiner:
    """Passes HTTP/2 on in whole frames, with each run of CONTINUATION frames joined into as few as can hold it."""

    def __init__(self, preface: int) -> None:
        self._pending, self._preface = bytearray(), preface
        self._fragment = bytearray()

    def feed(self, data: bytes) -> bytes:
        pending, out = self._pending, [data[: self._preface]]
        pending += data[self._preface :]
        self._preface -= len(out[0])
        start = at = 0
        while len(pending) >= (end := at + _FRAME_HEAD + int.from_bytes(pending[at : at + 3], "big")):
            if pending[at + 3] == _CONTINUATION:
                out += [bytes(pending[start:at]), *self._continued(pending[at:end])]
                start = end
            at = end
        out.append(bytes(pending[start:at]))
        del pending[:at]
        return b"".join(out)

    def _continued(self, frame: bytearray) -> Iterator[bytes]:
        self._fragment += frame[_FRAME_HEAD:]
        stream = bytes(frame[5:_FRAME_HEAD])
        while len(self._fragment) > _FRAME_BYTES:
            yield self._frame(0, stream)
        if frame[4] & _END_HEADERS:
            yield self._frame(_END_HEADERS, stream)

    def _frame(self, flags: int, stream: bytes) -> bytes:
        part, self._fragment = self._fragment[:_FRAME_BYTES], self._fragment[_FRAME_BYTES:]
        return len(part).to_bytes(3, "big") + bytes([_CONTINUATION, flags]) + stream + part


def _named(event: frames.RequestReceived | frames.ResponseReceived | frames.TrailersReceived) -> dict[str, str]:
    """The values of a header that comes several times are joined, a line each."""
    values: dict[str, list[str]] = defaultdict(list)
    for name, value in event.headers:
        values[str(name)].append(str(value))
    return {name: "\n".join(each) for name, each in values.items()}
