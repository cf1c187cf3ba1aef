"""Chooses a builder and runs it. Both tell the same events."""

import os
from collections.abc import Generator
from typing import Literal

from docker.errors import APIError

from imgkit.base.errors import UsageError
from imgkit.engine.connection import Connection
from imgkit.engine.events import BuildRequest, Event, Failed

Builder = Literal["buildkit", "classic"]


def choose(engine: Connection, wanted: str | None) -> Builder:
    wanted = wanted or os.environ.get("IMGKIT_BUILDER") or None
    offers_buildkit = not engine.is_podman and tuple(map(int, engine.api.api_version.split("."))) >= (1, 41)
    if wanted not in (None, "auto", "classic", "buildkit"):
        raise UsageError(f"no builder is named '{wanted}'", advice="Choose from: auto, buildkit, classic.")
    if wanted == "buildkit" and not offers_buildkit:
        raise UsageError(f"the engine at {engine.name} has no BuildKit", advice="Leave out --builder.")
    return "buildkit" if offers_buildkit and wanted != "classic" else "classic"


def build(engine: Connection, builder: Builder, request: BuildRequest) -> Generator[Event, None, None]:
    from imgkit.engine import buildkit, classic

    with engine.asking("build"):
        try:
            yield from (buildkit.build if builder == "buildkit" else classic.build)(engine, request)
        except APIError as error:
            yield Failed(None, str(error.explanation))
