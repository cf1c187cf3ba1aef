"""Chooses a builder and runs it. All builders emit the same events."""

import functools
import os
from collections.abc import Generator, Iterator

from docker.errors import APIError

from imgkit.engine import classic
from imgkit.engine.buildkit import control
from imgkit.engine.client import Engine
from imgkit.engine.connection import Connection
from imgkit.engine.events import BuildRequest, Event, Failed, Noted
from imgkit.util.errors import EngineError, UsageError

# The engine's `buildkit` or `classic`, or the name of one of buildx's builders.
Builder = str
_PROXY_ADVICE = "If a proxy stands in front of the engine, have it pass HTTP/2 on."


def choose(engine: Connection, wanted: str | None) -> Builder:
    wanted = wanted or os.environ.get("IMGKIT_BUILDER") or "auto"
    if wanted == "auto":
        return "buildkit" if _has_buildkit(engine) and not control.refusal(engine) else "classic"
    if wanted == "buildkit" and not _has_buildkit(engine):
        raise UsageError(f"the engine at {engine.name} has no BuildKit", advice="Leave out --builder.")
    if wanted == "buildkit" and (cause := control.refusal(engine)):
        raise EngineError(_unreachable(engine, cause), advice=f"{_PROXY_ADVICE} Or leave out --builder.")
    if wanted not in ("buildkit", "classic"):
        from imgkit.engine.buildkit import buildx

        buildx.refuse_unknown(wanted)
    return wanted


def _has_buildkit(engine: Connection) -> bool:
    return not engine.is_podman and engine.api_version >= (1, 41)


def _unreachable(engine: Connection, cause: str) -> str:
    return f"the BuildKit of the engine at {engine.name} cannot be reached: {cause}"


def _fallbacks(engine: Connection, builder: Builder) -> Iterator[Noted]:
    if builder == "classic" and _has_buildkit(engine) and (cause := control.refusal(engine)):
        yield Noted(f"{_unreachable(engine, cause)}. The classic builder is used. {_PROXY_ADVICE}")
    elif builder == "buildkit" and (cause := control.native_fault(engine)):
        yield Noted(f"gRPC on the engine's socket fails ({cause}), so its deprecated /grpc is used. {_PROXY_ADVICE}")


def build(engine: Engine, builder: Builder, request: BuildRequest) -> Generator[Event, None, None]:
    once = functools.partial(_once, engine, builder)
    with engine.asking("build"):
        yield from _fallbacks(engine, builder)
        if not request.cache:
            yield from once(request)
            return
        from imgkit.engine.buildkit import registry_cache

        if builder == "buildkit" and not engine.has_containerd_store():
            yield from registry_cache.by_stage(once, request, request.cache, engine)
        else:
            yield from registry_cache.with_export(once, request, request.cache)


def _once(engine: Engine, builder: Builder, request: BuildRequest) -> Iterator[Event]:
    from imgkit.engine.buildkit.builder import build as with_buildkit

    try:
        if builder in ("buildkit", "classic"):
            yield from (with_buildkit if builder == "buildkit" else classic.build)(engine, request)
        else:
            from imgkit.engine.buildkit import buildx

            yield from buildx.build(engine, builder, request)
    except APIError as error:
        yield Failed(None, str(error.explanation))
