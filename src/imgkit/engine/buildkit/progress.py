"""Turns BuildKit's progress into events, whether it comes over gRPC or from buildx."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from imgkit.engine import stream
from imgkit.engine.buildkit.protobuf import Message
from imgkit.engine.dockerfile import LAYERED, Dockerfile
from imgkit.engine.events import Event, Finished, Noted, Printed, Started

# Field numbers in BuildKit's control.proto.
_VERTEXES, _LOGS = 1, 3
_DIGEST, _NAME, _CACHED, _STARTED, _COMPLETED, _ERROR = 1, 3, 4, 5, 6, 7
_MESSAGE = 4
# Every layer is compressed here, which can take minutes.
_EXPORTS = ("exporting to ", "exporting cache")
_VERTEX = re.compile(r"\[(?:\w+/\S+ )?(?:([a-z][\w.-]*) )? *(\d{1,6})/(\d{1,6})\] ")
NOT_WRITTEN = "the cache was not written"


class Vertex(NamedTuple):
    """One piece of BuildKit's work, as far as it has got."""

    digest: str
    name: str
    started: bool
    completed: bool
    cached: bool
    error: str


class Trace:
    """With `named_bases`, each base comes as a named context. Its FROM then counts in the total, and has no number."""

    def __init__(self, dockerfile: Dockerfile, named_bases: bool = False) -> None:
        self._dockerfile, self._named_bases = dockerfile, named_bases
        self._started: dict[str, int | None] = {}
        self._finished: set[str] = set()
        self._lines: dict[str, stream.Lines] = defaultdict(stream.Lines)
        self.failed: int | None = None

    @property
    def has_begun(self) -> bool:
        return any(index is not None for index in self._started.values())

    def read(self, data: bytes) -> Iterator[Event]:
        """One StatusResponse."""
        try:
            status = Message(data)
            vertexes, logs = status.messages(_VERTEXES), status.messages(_LOGS)
        except ValueError:
            yield Printed(None, "(a progress message could not be read)\n")
            return
        yield from self.follow(list(map(_vertex, vertexes)), [(log.text(_DIGEST), log.data(_MESSAGE)) for log in logs])

    def follow(self, vertexes: Sequence[Vertex], logs: Sequence[tuple[str, bytes]]) -> Iterator[Event]:
        """Each of `logs` is a vertex's digest and what it printed."""
        for vertex in vertexes:
            if vertex.started and vertex.digest not in self._started:
                index = self._started[vertex.digest] = self._instruction_of(vertex.name)
                if index is not None:
                    yield Started(index)
                elif vertex.name.startswith(_EXPORTS):
                    yield Printed(None, f"{vertex.name}\n")
        for digest, data in logs:
            if text := self._lines[digest].feed(data):
                yield Printed(self._started.get(digest), text)
        for vertex in vertexes:
            if vertex.completed:
                yield from self._complete(vertex)

    def _complete(self, vertex: Vertex) -> Iterator[Event]:
        index = self._started.get(vertex.digest)
        if text := self._lines[vertex.digest].flush():
            yield Printed(index, text)
        if vertex.error:
            # A failure in one stage cancels the others.
            if "context canceled" in vertex.error[-40:]:
                return
            if vertex.name.startswith("exporting cache"):
                yield Noted(f"{NOT_WRITTEN}: {vertex.error[-300:]}")
            elif vertex.name.startswith("importing cache") and not vertex.error.endswith("not found"):
                yield Noted(f"the cache was not read: {vertex.error[-300:]}")
            elif self.failed is None:
                self.failed = index
        elif index is not None and vertex.digest not in self._finished:
            self._finished.add(vertex.digest)
            yield Finished(index, vertex.cached)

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
        # Older engines number triggers, and leave them out of the total. They are put down to the FROM.
        if (triggers := self._dockerfile.triggers.get(stage, 0)) or self._named_bases:
            return next(iter(numbered[max(0, int(found[2]) - triggers) :]), None)
        # Counted from the end, since FROM has a number only where it names an image.
        from_end = int(found[3]) - int(found[2])
        return numbered[-1 - from_end] if 0 <= from_end < len(numbered) else None


def _vertex(message: Message) -> Vertex:
    name = message.data(_NAME)[:200].decode(errors="replace")
    flags = (_STARTED in message, _COMPLETED in message, _CACHED in message)
    return Vertex(message.text(_DIGEST), name, *flags, message.text(_ERROR))
