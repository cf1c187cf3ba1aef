"""Builds with the engine's BuildKit, through its control API.

The Engine API's own `/build` will not do. With the containerd store it asks a registry about every base before it
looks in the engine, and before Docker 27.5 it cannot read a posted context.
"""

import json
import os
import re
from collections.abc import Generator, Iterator, Mapping
from dataclasses import replace

from imgkit.engine.buildkit import base_aliases, control, grpc, session
from imgkit.engine.buildkit.progress import Trace
from imgkit.engine.buildkit.protobuf import Message, encode
from imgkit.engine.connection import Connection
from imgkit.engine.events import BuildRequest, Built, Event, Failed, Printed

# Field numbers in BuildKit's control.proto.
_REF, _OLD_EXPORTER, _SESSION, _FRONTEND, _ATTRIBUTES, _CACHE, _ENTITLEMENTS, _EXPORTERS = 1, 3, 5, 6, 7, 8, 9, 13
_CACHE_EXPORTS, _CACHE_IMPORTS = 4, 5
# Two builds that end in the same image race to record it in the containerd store.
_SAME_AT_ONCE = re.compile(r'image "moby-dangling@\S+": already exists$')
_DOCKERS_FRONTEND = re.compile(r"# syntax=((?:\S+/)?docker/dockerfile(?:-upstream)?(?:[:@]\S+)?)(?=\n)")
_NOT_UNDERSTOOD = re.compile(
    r"(?i)parse error|unknown (flag|instruction)|unexpected key|failed to process|requires .*labs"
)


def build(engine: Connection, request: BuildRequest) -> Iterator[Event]:
    trace = Trace(request.dockerfile)
    with base_aliases.dockerfile(engine, request) as text:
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
    engine: Connection, text: str, request: BuildRequest, trace: Trace
) -> Generator[Event, None, tuple[str, str]]:
    with session.serving(engine, text.encode(), request) as session_id:
        image, fault = yield from _solve(engine, session_id, request, trace)
        if _SAME_AT_ONCE.search(fault):
            image, fault = yield from _solve(engine, session_id, replace(request, no_cache=False), trace)
    return image, fault


def _solve(
    engine: Connection, session_id: str, request: BuildRequest, trace: Trace
) -> Generator[Event, None, tuple[str, str]]:
    """Returns the image's ID, and the fault if there is none."""
    name, image, fault = os.urandom(12).hex(), "", ""
    with control.channel(engine) as channel:
        solve = channel.call(control.SERVICE + "Solve", _solve_request(name, session_id, request))
        running = {solve, channel.call(control.SERVICE + "Status", encode({_REF: name}))}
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
    attributes |= {"target": request.stage} if request.stage else {}
    # A cache in a registry would get the same blobs.
    export = {"compression": "uncompressed"} if request.is_repacked and not request.cache else {}
    exporter: dict[int, str | bytes] = (
        {_OLD_EXPORTER: "moby", _EXPORTERS: encode({1: "moby", 2: export})} if request.keeps_image else {}
    )
    cache = b""
    if request.cache:
        reads = [{"type": "registry", "ref": str(place)} for place in request.cache.reads]
        cache = b"".join(_cache_entry(_CACHE_IMPORTS, each) for each in reads)
        cache += _cache_entry(_CACHE_EXPORTS, request.cache.writes) if request.cache.writes else b""
        # The Dockerfile's frontend solves by itself, and is told apart.
        attributes |= {
            "cache-imports": json.dumps([{"Type": "registry", "Attrs": {"ref": each["ref"]}} for each in reads])
        }
    return encode(
        {
            _REF: name,
            _SESSION: session_id,
            _FRONTEND: "dockerfile.v0",
            _ATTRIBUTES: attributes,
            _ENTITLEMENTS: ["network.host"] if request.network == "host" else [],
            _CACHE: cache,
            **exporter,
        }
    )


def _cache_entry(field: int, fields: Mapping[str, str]) -> bytes:
    return encode({field: encode({1: fields["type"], 2: {key: each for key, each in fields.items() if key != "type"}})})
