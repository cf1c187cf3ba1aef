"""Chooses a builder and runs it. All tell the same events."""

import functools
import os
from collections.abc import Generator, Iterator

from docker.errors import APIError

from imgkit.base.errors import UsageError
from imgkit.engine.client import Engine
from imgkit.engine.connection import Connection
from imgkit.engine.events import BuildRequest, Event, Failed

# The engine's `buildkit` or `classic`, or the name of one of buildx's builders.
Builder = str


def choose(engine: Connection, wanted: str | None) -> Builder:
    wanted = wanted or os.environ.get("IMGKIT_BUILDER") or "auto"
    offers_buildkit = not engine.is_podman and tuple(map(int, engine.api.api_version.split("."))) >= (1, 41)
    if wanted == "auto":
        return "buildkit" if offers_buildkit else "classic"
    if wanted == "buildkit" and not offers_buildkit:
        raise UsageError(f"the engine at {engine.name} has no BuildKit", advice="Leave out --builder.")
    if wanted not in ("buildkit", "classic"):
        from imgkit.engine import buildx

        buildx.refuse_unknown(wanted)
    return wanted


def build(engine: Engine, builder: Builder, request: BuildRequest) -> Generator[Event, None, None]:
    once = functools.partial(_once, engine, builder)
    with engine.asking("build"):
        if not request.cache:
            yield from once(request)
            return
        from imgkit.engine import cache

        if builder == "buildkit" and not engine.has_containerd_store():
            yield from cache.by_stage(once, request, request.cache, engine)
        else:
            yield from cache.with_export(once, request, request.cache)


def _once(engine: Engine, builder: Builder, request: BuildRequest) -> Iterator[Event]:
    from imgkit.engine import buildkit, classic

    try:
        if builder in ("buildkit", "classic"):
            yield from (buildkit.build if builder == "buildkit" else classic.build)(engine, request)
        else:
            from imgkit.engine import buildx

            yield from buildx.build(engine, builder, request)
    except APIError as error:
        yield Failed(None, str(error.explanation))
