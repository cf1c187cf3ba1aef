"""Builds with the engine's BuildKit, through its control API.

The Engine API's own `/build` will not do. With the containerd store it asks a registry about every base before it
looks in the engine, and before Docker 27.5 it cannot read a posted context.
"""

import os
import re
from collections import defaultdict
from collections.abc import Generator, Iterator
from dataclasses import replace

from imgkit.engine import aliases, grpc, session, stream
from imgkit.engine.connection import Connection
from imgkit.engine.dockerfile import LAYERED, Dockerfile
from imgkit.engine.events import BuildRequest, Built, Event, Failed, Finished, Printed, Started
from imgkit.engine.protobuf import Message, encode

_CONTROL = "/moby.buildkit.v1.Control/"
# Field numbers in BuildKit's control.proto.
_REF, _OLD_EXPORTER, _SESSION, _FRONTEND, _ATTRIBUTES, _ENTITLEMENTS, _EXPORTERS = 1, 3, 5, 6, 7, 9, 13
_VERTEXES, _LOGS = 1, 3
_DIGEST, _NAME, _CACHED, _STARTED, _COMPLETED, _ERROR = 1, 3, 4, 5, 6, 7
_MESSAGE = 4
_EXPORT = "exporting to image"
# Two builds that end in the same image race to record it in the containerd store.
_SAME_AT_ONCE = re.compile(r'image "moby-dangling@\S+": already exists$')
_DOCKERS_FRONTEND = re.compile(r"# syntax=((?:\S+/)?docker/dockerfile(?:-upstream)?(?:[:@]\S+)?)(?=\n)")
_NOT_UNDERSTOOD = re.compile(
    r"(?i)parse error|unknown (flag|instruction)|unexpected key|failed to process|requires .*labs"
)
_VERTEX = re.compile(r"\[(?:\w+/\S+ )?(?:([a-z][\w.-]*) )? *(\d{1,6})/(\d{1,6})\] ")


def build(engine: Connection, request: BuildRequest) -> Iterator[Event]:
    trace = Trace(request.dockerfile)
    with aliases.dockerfile(engine, request) as text:
        # Docker's own frontend is built in, and fetching a newer one takes a registry. So that comes second.
        frontend = _DOCKERS_FRONTEND.match(text)
        image, fault = yield from _attempt(engine, "#" + text[frontend.end() :] if frontend else text, request, trace)
        if frontend and _NOT_UNDERSTOOD.search(fault) and not trace.has_begun:
            yield Printed(None, f"the engine cannot read this Dockerfile by itself, so it fetches {frontend[1]}\n")
            image, second = yield from _attempt(engine, text, request, trace)
            if second and not trace.has_begun and not _NOT_UNDERSTOOD.search(second):
                fault += f"; a newer frontend may read it, but the engine could not fetch {frontend[1]}"
            else:
                fault = second
    yield Failed(trace.failed, fault) if fault else Built(image)


def _attempt(
    engine: Connection, text: str, request: BuildRequest, trace: "Trace"
) -> Generator[Event, None, tuple[str, str]]:
    with session.serving(engine, text.encode(), request.secrets, request.files) as session_id:
        image, fault = yield from _solve(engine, session_id, request, trace)
        if _SAME_AT_ONCE.search(fault):
            image, fault = yield from _solve(engine, session_id, replace(request, no_cache=False), trace)
    return image, fault


def _solve(
    engine: Connection, session_id: str, request: BuildRequest, trace: "Trace"
) -> Generator[Event, None, tuple[str, str]]:
    """Returns the image's ID, and the fault if there is none."""
    name, image, fault = os.urandom(12).hex(), "", ""
    with engine.upgraded("/grpc") as wire:
        channel = grpc.Channel(wire)
        solve = channel.call(_CONTROL + "Solve", _solve_request(name, session_id, request))
        running = {solve, channel.call(_CONTROL + "Status", encode({_REF: name}))}
        for event in channel.events():
            if isinstance(event, grpc.Received) and event.call == solve:
                image = Message(event.message).mapping(1).get("containerimage.digest", "")
            elif isinstance(event, grpc.Received):
                yield from trace.read(event.message)
            elif isinstance(event, grpc.Ended) and event.call in running:
                fault = event.error if event.call == solve and event.status != grpc.OK else fault
                running.remove(event.call)
                if not running:
                    break
    return image, fault


def _solve_request(name: str, session_id: str, request: BuildRequest) -> bytes:
    attributes = {f"build-arg:{argument}": value for argument, value in request.arguments.items()}
    # The bases have been pulled by now, and the image must be built on those very ones.
    attributes |= {"image-resolve-mode": "local", "platform": f"linux/{request.arch}"}
    attributes |= {"no-cache": ""} if request.no_cache else {}
    attributes |= {"force-network-mode": request.network} if request.network and request.network != "default" else {}
    return encode(
        {
            _REF: name,
            _SESSION: session_id,
            _FRONTEND: "dockerfile.v0",
            _ATTRIBUTES: attributes,
            _ENTITLEMENTS: ["network.host"] if request.network == "host" else [],
            _OLD_EXPORTER: "moby",
            _EXPORTERS: encode({1: "moby"}),
        }
    )


class Trace:
    """Turns BuildKit's StatusResponse messages into events."""

    def __init__(self, dockerfile: Dockerfile) -> None:
        self._dockerfile = dockerfile
        self._started: dict[bytes, int | None] = {}
        self._finished: set[bytes] = set()
        self._lines: dict[bytes, stream.Lines] = defaultdict(stream.Lines)
        self.failed: int | None = None

    @property
    def has_begun(self) -> bool:
        return any(index is not None for index in self._started.values())

    def read(self, data: bytes) -> Iterator[Event]:
        try:
            status = Message(data)
            vertexes, logs = status.messages(_VERTEXES), status.messages(_LOGS)
        except ValueError:
            yield Printed(None, "(a progress message could not be read)\n")
            return
        for vertex in vertexes:
            if _STARTED in vertex and (digest := vertex.data(_DIGEST)) not in self._started:
                name = vertex.data(_NAME)[:200].decode(errors="replace")
                index = self._started[digest] = self._instruction_of(name)
                if index is not None:
                    yield Started(index)
                elif name == _EXPORT:  # the containerd store compresses every layer here, which can take minutes
                    yield Printed(None, f"{name}\n")
        for log in logs:
            if text := self._lines[log.data(_DIGEST)].feed(log.data(_MESSAGE)):
                yield Printed(self._started.get(log.data(_DIGEST)), text)
        for vertex in vertexes:
            if _COMPLETED in vertex:
                yield from self._complete(vertex)

    def _complete(self, vertex: Message) -> Iterator[Event]:
        digest = vertex.data(_DIGEST)
        index = self._started.get(digest)
        if text := self._lines[digest].flush():
            yield Printed(index, text)
        if _ERROR in vertex:
            # A failure in one stage cancels the others.
            if self.failed is None and b"context canceled" not in vertex.data(_ERROR)[-40:]:
                self.failed = index
        elif index is not None and digest not in self._finished:
            self._finished.add(digest)
            yield Finished(index, _CACHED in vertex)

    def _instruction_of(self, vertex: str) -> int | None:
        """Which instruction BuildKit means by a name like `[build 3/7] RUN ...`."""
        if not (found := _VERTEX.match(vertex)):
            return None
        instructions = self._dockerfile.instructions
        stage = found[1] or instructions[-1].stage
        numbered = [
            index
            for index, each in enumerate(instructions)
            if each.stage == stage and each.keyword in ("FROM", *LAYERED)
        ]
        # Counted from the end, since FROM has a number only where it names an image.
        from_end = int(found[3]) - int(found[2])
        return numbered[-1 - from_end] if 0 <= from_end < len(numbered) else None
