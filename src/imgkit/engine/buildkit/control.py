"""Reaches BuildKit's control API, and the content store that it serves beside it.

From API 1.53 the engine serves gRPC on its own socket, and `/grpc` is deprecated. An older engine has only that
endpoint, and so has a newer one behind a proxy that speaks only HTTP/1.
"""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from docker.errors import APIError

from imgkit.engine.connection import Connection

if TYPE_CHECKING:
    from imgkit.engine.buildkit.grpc import Channel

SERVICE = "/moby.buildkit.v1.Control/"
_NATIVE_FROM = (1, 53)
_PROBE_SECONDS = 10


@contextlib.contextmanager
def channel(engine: Connection) -> Iterator["Channel"]:
    """Raises APIError if the engine serves it in neither way."""
    from imgkit.engine.buildkit.grpc import Channel

    with engine.wire("h2") if is_native(engine) else engine.upgraded("/grpc") as wire:
        yield Channel(wire)


def is_native(engine: Connection) -> bool:
    return engine.api_version >= _NATIVE_FROM and not native_fault(engine)


def native_fault(engine: Connection) -> str:
    """Why an engine that should answer gRPC on its socket does not. It is asked once."""
    if engine.api_version >= _NATIVE_FROM and engine.native_grpc_fault is None:
        engine.native_grpc_fault = _probe(engine)
    return engine.native_grpc_fault or ""


def refusal(engine: Connection) -> str:
    """Why the API cannot be reached at all, or nothing."""
    if is_native(engine):
        return ""
    with engine.asking("reach BuildKit"):
        try:
            with engine.upgraded("/grpc"):
                return ""
        except APIError as error:
            native = f"gRPC on its socket fails ({fault}), and " if (fault := native_fault(engine)) else ""
            return f"{native}it refuses /grpc ({error.explanation})"


def _probe(engine: Connection) -> str:
    """A whole call, since a proxy may speak HTTP/2 and still not pass gRPC on."""
    from imgkit.engine.buildkit import grpc

    try:
        with engine.wire("h2", _PROBE_SECONDS) as wire:
            (probing := grpc.Channel(wire)).call(SERVICE + "Info", b"")
            ended = next(event for event in probing.events() if isinstance(event, grpc.Ended))
    except OSError as error:
        return error.strerror or str(error)
    return "" if ended.status == grpc.OK else ended.error or f"status {ended.status}"
