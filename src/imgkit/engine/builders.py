"""Chooses a builder and runs it. All of them tell the same events."""

import json
import os
from collections.abc import Generator
from typing import Literal

from docker.errors import APIError

from imgkit.base.errors import UsageError
from imgkit.engine import buildkit, classic, stream
from imgkit.engine.client import Engine
from imgkit.engine.events import BuildRequest, Event, Failed
from imgkit.oci.tars import tar_of

Builder = Literal["buildkit", "classic"]


def choose(engine: Engine, wanted: str | None) -> Builder:
    wanted = wanted or os.environ.get("IMGKIT_BUILDER") or None
    offers_buildkit = not engine.is_podman and tuple(map(int, engine.api.api_version.split("."))) >= (1, 41)
    if wanted not in (None, "auto", "classic", "buildkit"):
        raise UsageError(f"no builder is named '{wanted}'", advice="Choose from: auto, buildkit, classic.")
    if wanted == "buildkit" and not offers_buildkit:
        raise UsageError(f"the engine at {engine.name} has no BuildKit", advice="Leave out --builder.")
    return "buildkit" if offers_buildkit and wanted != "classic" else "classic"


def build(engine: Engine, builder: Builder, request: BuildRequest) -> Generator[Event, None, None]:
    if request.secrets:
        from imgkit.engine import buildx

        yield from buildx.build(engine, request)
        return
    # docker-py's own `build` resolves the login of every registry that the user has, and fails on the first broken
    # helper. The bases have been pulled by now, so none is needed.
    query = {
        "version": 2 if builder == "buildkit" else 1,
        "buildargs": json.dumps(dict(request.arguments)),
        "networkmode": request.network,
        "platform": f"linux/{request.arch}" if request.arch != engine.arch else None,
        "nocache": int(request.no_cache),
        "rm": 1,
        "forcerm": 1,
    }
    context = tar_of({"Dockerfile": request.dockerfile.text.encode()})
    decode = buildkit.decode if builder == "buildkit" else classic.decode
    with engine.asking("build"):
        try:
            chunks = engine.chunks(
                "POST", "/build", params=query, data=context, headers={"Content-Type": "application/x-tar"}
            )
            yield from decode(stream.objects(chunks), request.dockerfile)
        except APIError as error:
            yield Failed(None, str(error.explanation))
