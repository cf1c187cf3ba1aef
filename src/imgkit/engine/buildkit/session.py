"""A BuildKit session: the connection on which the engine asks for a build's Dockerfile, context, secrets and login."""

import contextlib
import os
import threading
from collections.abc import Iterator

from imgkit.config import dockerignore
from imgkit.engine.buildkit import control, filesync, grpc
from imgkit.engine.buildkit.protobuf import Message, encode
from imgkit.engine.connection import Connection
from imgkit.engine.events import BuildRequest
from imgkit.registry.reference import HUB
from imgkit.util.errors import BuildError

_HEALTH = "/grpc.health.v1.Health/Check"
_FILES = "/moby.filesync.v1.FileSync/DiffCopy"
_LOGIN = "/moby.filesync.v1.Auth/Credentials"
_SECRET = "/moby.buildkit.secrets.v1.Secrets/GetSecret"
_MESSAGE_BYTES = 1 << 20  # gRPC takes none of more than 4 MiB


@contextlib.contextmanager
def serving(engine: Connection, dockerfile: bytes, request: BuildRequest) -> Iterator[str]:
    """The session's ID. Raises BuildError at its end if a file of the context was not what it had been."""
    name = os.urandom(12).hex()
    shared = filesync.shared_key(request.files) if request.files else name
    told = [("Uuid", name), ("Name", "imgkit"), ("Sharedkey", shared)]
    told += [("Grpc-Method", method) for method in (_HEALTH, _FILES, _SECRET, _LOGIN)]
    headers = [(f"x-docker-expose-session-{key.lower()}", value) for key, value in told]
    is_native = control.is_native(engine)
    with engine.wire("h2") if is_native else engine.upgraded("/session", headers) as wire:
        stream = _Tunnel(grpc.Channel(wire), headers) if is_native else wire
        server = _Server(grpc.Channel(stream, serves=True), dockerfile, request)

        def serve() -> None:
            try:
                server.run()
            finally:
                wire.hang_up()

        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        try:
            yield name
        finally:
            wire.hang_up()
            thread.join()
    if server.fault:
        raise server.fault


class _Tunnel:
    """The session's bytes, as the messages of one call to the control API. That replaces the deprecated `/session`."""

    def __init__(self, channel: grpc.Channel, headers: list[tuple[str, str]]) -> None:
        self._channel, self._events = channel, channel.events()
        self._call = channel.begin(control.SERVICE + "Session", headers)

    def receive(self) -> bytes:
        for event in self._events:
            if not isinstance(event, grpc.Received):
                break
            if data := Message(event.message).data(1):
                return data
        return b""

    def send(self, data: bytes) -> None:
        for at in range(0, len(data), _MESSAGE_BYTES):
            self._channel.send(self._call, encode({1: data[at : at + _MESSAGE_BYTES]}))
        self._channel.flush()


class _Server:
    def __init__(self, channel: grpc.Channel, dockerfile: bytes, request: BuildRequest) -> None:
        self._channel, self._dockerfile = channel, dockerfile
        self._secrets, self._files, self._cache = request.secrets, request.files, request.cache
        self._methods: dict[int, str] = {}
        self._offered: dict[int, list[filesync.Offered]] = {}
        self.fault: BuildError | None = None

    def run(self) -> None:
        try:
            with contextlib.suppress(OSError):  # the build's own connection tells that the engine is lost
                for event in self._channel.events():
                    if isinstance(event, grpc.Called):
                        self._begin(event.call, event.headers)
                    elif isinstance(event, grpc.Received):
                        self._answer(event.call, Message(event.message))
        except BuildError as error:
            self.fault = error

    def _begin(self, call: int, headers: dict[str, str]) -> None:
        method = self._methods[call] = headers[":path"]
        if method == _FILES:
            self._offered[call] = self._offer(headers)
            self._channel.stream(call, filesync.listing(self._offered[call]))
        elif method not in (_HEALTH, _SECRET, _LOGIN):
            self._channel.end(call, grpc.UNIMPLEMENTED)

    def _offer(self, headers: dict[str, str]) -> list[filesync.Offered]:
        """The snapshot has been filtered already, so the engine's own patterns have nothing left to do."""
        if headers.get("dir-name") == "dockerfile":
            return [filesync.of_text("Dockerfile", self._dockerfile)]
        if not (files := self._files):
            return []
        wants_all = headers.get("followpaths") != dockerignore.NAME
        return [filesync.of_item(files, item) for item in files.items if wants_all or item.path == dockerignore.NAME]

    def _answer(self, call: int, request: Message) -> None:
        method = self._methods.get(call)
        if method == _FILES and (number := filesync.wanted(request)) is not None:
            self._channel.stream(call, filesync.content(number, self._offered[call][number]))
        elif method == _FILES:
            self._reply(call, filesync.FINISHED)
        elif method == _HEALTH:
            self._reply(call, encode({1: 1}))  # serving
        elif method == _LOGIN:
            self._reply(call, self._login(request.text(1)))
        elif method == _SECRET and request.text(1) in self._secrets:
            self._reply(call, encode({1: self._secrets[request.text(1)]}))
        elif method == _SECRET:
            self._channel.end(call, grpc.NOT_FOUND)

    def _login(self, host: str) -> bytes:
        """Only the cache's registry gets one. An identity token goes without a name."""
        registry = HUB if host == "registry-1.docker.io" else host
        if not self._cache or registry != self._cache.place.registry or not (login := self._cache.login):
            return b""
        return encode({2: login.token} if login.token else {1: login.username, 2: login.password})

    def _reply(self, call: int, message: bytes) -> None:
        self._channel.send(call, message)
        self._channel.end(call)
