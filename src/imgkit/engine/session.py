"""A BuildKit session: the connection on which the engine asks for a build's Dockerfile and secrets."""

import contextlib
import os
import threading
import time
from collections.abc import Iterator, Mapping

from imgkit.engine import grpc
from imgkit.engine.connection import Connection
from imgkit.engine.protobuf import Message, encode

_HEALTH = "/grpc.health.v1.Health/Check"
_FILES = "/moby.filesync.v1.FileSync/DiffCopy"
_SECRET = "/moby.buildkit.secrets.v1.Secrets/GetSecret"
# From fsutil's wire.proto and stat.proto.
_STAT, _REQUEST, _DATA, _FINISH = range(4)
_PACKET_TYPE, _PACKET_STAT, _PACKET_ID, _PACKET_DATA = range(1, 5)
_PATH, _MODE, _SIZE, _MODIFIED = 1, 2, 5, 6
_PACKET_BYTES = 1 << 18


@contextlib.contextmanager
def serving(engine: Connection, dockerfile: bytes, secrets: Mapping[str, bytes]) -> Iterator[str]:
    """The session's ID."""
    name = os.urandom(12).hex()
    told = [("Uuid", name), ("Name", "imgkit"), ("Sharedkey", name)]
    told += [("Grpc-Method", method) for method in (_HEALTH, _FILES, _SECRET)]
    with engine.upgraded("/session", [(f"X-Docker-Expose-Session-{key}", value) for key, value in told]) as wire:
        server = _Server(grpc.Channel(wire, serves=True), dockerfile, secrets)
        thread = threading.Thread(target=server.run, daemon=True)
        thread.start()
        try:
            yield name
        finally:
            wire.hang_up()
            thread.join()


class _Server:
    def __init__(self, channel: grpc.Channel, dockerfile: bytes, secrets: Mapping[str, bytes]) -> None:
        self._channel, self._dockerfile, self._secrets = channel, dockerfile, secrets
        self._methods: dict[int, str] = {}

    def run(self) -> None:
        with contextlib.suppress(OSError):  # the build's own connection tells that the engine is lost
            for event in self._channel.events():
                if isinstance(event, grpc.Called):
                    self._begin(event.call, event.headers)
                elif isinstance(event, grpc.Received):
                    self._answer(event.call, Message(event.message))

    def _begin(self, call: int, headers: dict[str, str]) -> None:
        method = self._methods[call] = headers[":path"]
        if method == _FILES:
            if headers.get("dir-name") == "dockerfile":
                stat = encode(
                    {_PATH: "Dockerfile", _MODE: 0o644, _SIZE: len(self._dockerfile), _MODIFIED: time.time_ns()}
                )
                self._channel.send(call, encode({_PACKET_TYPE: _STAT, _PACKET_STAT: stat}))
            self._channel.send(call, encode({_PACKET_TYPE: _STAT}))
        elif method not in (_HEALTH, _SECRET):
            self._channel.end(call, grpc.UNIMPLEMENTED)

    def _answer(self, call: int, request: Message) -> None:
        method = self._methods.get(call)
        if method == _FILES and request.integer(_PACKET_TYPE) == _REQUEST:
            # The last part is empty, which marks the file's end.
            for start in range(0, len(self._dockerfile) + _PACKET_BYTES, _PACKET_BYTES):
                part = self._dockerfile[start : start + _PACKET_BYTES]
                self._channel.send(call, encode({_PACKET_TYPE: _DATA, _PACKET_ID: 0, _PACKET_DATA: part}))
        elif method == _FILES:
            self._reply(call, encode({_PACKET_TYPE: _FINISH}))
        elif method == _HEALTH:
            self._reply(call, encode({1: 1}))  # serving
        elif method == _SECRET and request.text(1) in self._secrets:
            self._reply(call, encode({1: self._secrets[request.text(1)]}))
        elif method == _SECRET:
            self._channel.end(call, grpc.NOT_FOUND)

    def _reply(self, call: int, message: bytes) -> None:
        self._channel.send(call, message)
        self._channel.end(call)
