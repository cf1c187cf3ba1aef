"""Reads BuildKit's progress as the Engine API sends it: StatusResponse messages, as protobuf in base64."""

import base64
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from imgkit.engine import stream
from imgkit.engine.dockerfile import Dockerfile
from imgkit.engine.events import Built, Event, Failed, Finished, Printed, Started, instruction_of

# Field numbers in BuildKit's control.proto.
_VERTEXES, _LOGS = 1, 3
_DIGEST, _NAME, _CACHED, _STARTED, _COMPLETED, _ERROR = 1, 3, 4, 5, 6, 7
_MESSAGE = 4


def decode(objects: Iterable[dict[str, Any]], dockerfile: Dockerfile) -> Iterator[Event]:
    trace = _Trace(dockerfile)
    for event in objects:
        aux = event.get("aux")
        if fault := stream.error_of(event):
            yield Failed(trace.failed, fault)
            return
        if isinstance(aux, dict) and isinstance(aux.get("ID"), str):
            yield Built(aux["ID"])
        elif isinstance(aux, str):
            try:
                yield from trace.read(base64.b64decode(aux))
            except (ValueError, IndexError):
                yield Printed(None, "(a progress message could not be read)\n")


class _Trace:
    def __init__(self, dockerfile: Dockerfile) -> None:
        self._dockerfile = dockerfile
        self._started: dict[bytes, int | None] = {}
        self._finished: set[bytes] = set()
        self._lines: dict[bytes, stream.Lines] = defaultdict(stream.Lines)
        self.failed: int | None = None

    def read(self, status: bytes) -> Iterator[Event]:
        fields = list(_fields(status))
        vertexes = [dict(_fields(value)) for number, value in fields if number == _VERTEXES]
        for vertex in vertexes:
            digest = vertex.get(_DIGEST, b"")
            if _STARTED in vertex and digest not in self._started:
                name = vertex.get(_NAME, b"")[:200].decode(errors="replace")
                index = self._started[digest] = instruction_of(name, self._dockerfile)
                if index is not None:
                    yield Started(index)
        for log in (dict(_fields(value)) for number, value in fields if number == _LOGS):
            digest = log.get(_DIGEST, b"")
            if text := self._lines[digest].feed(log.get(_MESSAGE, b"")):
                yield Printed(self._started.get(digest), text)
        for vertex in vertexes:
            if _COMPLETED in vertex:
                yield from self._complete(vertex)

    def _complete(self, vertex: dict[int, bytes]) -> Iterator[Event]:
        digest = vertex.get(_DIGEST, b"")
        index = self._started.get(digest)
        if text := self._lines[digest].flush():
            yield Printed(index, text)
        if _ERROR in vertex:
            # A failure in one stage cancels the others.
            if self.failed is None and b"context canceled" not in vertex[_ERROR][-40:]:
                self.failed = index
        elif index is not None and digest not in self._finished:
            self._finished.add(digest)
            yield Finished(index, _CACHED in vertex)


def _fields(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Each field's number, with its bytes if it is length-delimited."""
    at = 0
    while at < len(data):
        tag, at = _varint(data, at)
        if tag & 7 == 0:
            size, at = 0, _varint(data, at)[1]
        elif tag & 7 == 2:
            size, at = _varint(data, at)
        else:
            size = 8 if tag & 7 == 1 else 4
        yield tag >> 3, data[at : at + size]
        at += size


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        value |= (data[at] & 0x7F) << shift
        at += 1
        if data[at - 1] < 0x80:
            return value, at
    raise ValueError("not a varint")
