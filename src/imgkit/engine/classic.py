"""Builds with the classic builder, or with Podman's."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from imgkit.engine import context_tar, stream
from imgkit.engine.connection import Connection
from imgkit.engine.dockerfile import Dockerfile
from imgkit.engine.events import BuildRequest, Built, Event, Failed, Finished, Printed, Started

_HEADER = re.compile(r"(?:Step \d+/\d+ :|(?:\[\d+/\d+\] )?STEP \d+/\d+:) ([A-Z]+)\b")
_CHATTER = re.compile(r" ?--+> |(?: ---> )?Remov\w+ intermediate container |Successfully built |(?:\[.*\] )?COMMIT")
_COLOUR = re.compile(r"\x1b\[(?:91|0)m")


def build(engine: Connection, request: BuildRequest) -> Iterator[Event]:
    # docker-py's own `build` resolves the login of every registry that the user has, and fails on the first broken
    # helper. The bases have been pulled by now, so none is needed.
    query = {
        "version": 1,
        "dockerfile": context_tar.DOCKERFILE,
        "buildargs": json.dumps(dict(request.arguments)),
        "networkmode": request.network,
        "platform": f"linux/{request.arch}" if request.arch != engine.arch else None,
        "nocache": int(request.no_cache),
        "rm": 1,
        "forcerm": 1,
    }
    context = context_tar.tar(request.dockerfile.text.encode(), request.files)
    chunks = engine.chunks("POST", "/build", params=query, data=context, headers={"Content-Type": "application/x-tar"})
    return decode(stream.objects(chunks), request.dockerfile)


def decode(objects: Iterable[dict[str, Any]], dockerfile: Dockerfile) -> Iterator[Event]:
    lines = stream.Lines()
    keywords = [instruction.keyword for instruction in dockerfile.instructions]
    current, cached, image = -1, False, None

    def printed(text: str) -> Iterator[Event]:
        if text:
            yield Printed(current if current >= 0 else None, text)

    for event in objects:
        text, aux = event.get("stream"), event.get("aux")
        if fault := stream.error_of(event):
            yield from printed(lines.flush())
            yield Failed(current if current >= 0 else None, fault)
            return
        if isinstance(aux, dict) and isinstance(aux.get("ID"), str):
            image = aux["ID"]
        if not isinstance(text, str):
            continue
        header = _HEADER.match(text)
        if header and keywords[current + 1 : current + 2] == [header[1]]:
            yield from printed(lines.flush())
            if current >= 0:
                yield Finished(current, cached)
            current, cached = current + 1, False
            yield Started(current)
        elif _CHATTER.match(text):
            cached = cached or "Using cache" in text
            # The ID of each earlier stage is announced too, so only the closing line proves the end.
            if text.startswith("Successfully built ") and current == len(keywords) - 1:
                yield Finished(current, cached)
                yield Built(image or text.split()[-1])
        else:
            yield from printed(lines.feed(_COLOUR.sub("", text).encode(errors="replace")))
