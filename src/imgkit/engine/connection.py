"""One connection to an engine: its requests, its streams, and how they are cancelled."""

import contextlib
import functools
import http.client
import os
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any

import docker
import requests
import urllib3
from docker.constants import DEFAULT_DOCKER_API_VERSION
from docker.errors import APIError, DockerException, NotFound

from imgkit.engine import contexts, stream
from imgkit.engine.hijack import Answer, Wire, shut_down
from imgkit.util.errors import EngineError
from imgkit.util.files import says_full

FULL_ADVICE = "The engine's disk is full. Free some with `docker system prune`, then run this again."
_LOST = (requests.RequestException, urllib3.exceptions.HTTPError, http.client.HTTPException, ConnectionError)


class Connection:
    """`context` is a Docker context; by default DOCKER_HOST or the current context decides."""

    api: Any
    native_grpc_fault: str | None = None

    def __init__(self, context: str | None = None) -> None:
        self.context = contexts.chosen(context)
        host = os.environ.get("DOCKER_HOST") or "the default socket"
        self.name = f"context '{self.context}'" if self.context else host
        self._open: set[Callable[[], None]] = set()
        self._cancelled = threading.Event()
        self._tunnel = None
        try:
            where = contexts.arguments(self.context)
            if where.get("base_url", "").startswith("ssh://"):
                from imgkit.engine.ssh import Tunnel

                self._tunnel = Tunnel(where["base_url"])
                where = {"base_url": self._tunnel.url}
            # Left to choose the version itself, docker-py would ask the same, and keep nothing else of the answer.
            self.api = docker.APIClient(**where, version=DEFAULT_DOCKER_API_VERSION, timeout=600, max_pool_size=32)
            if self._tunnel:
                _share_connections(self.api.get_adapter(self.api.base_url))
            facts = self.api.version(api_version=False)
            self.api._version = facts["ApiVersion"]
        except (DockerException, *_LOST, ValueError, KeyError) as error:
            cause = (self._tunnel and self._tunnel.complaint) or _root_cause(error)
            raise EngineError(
                f"no container engine answers at {self.name}: {cause}",
                advice="Start Docker or Podman, or point DOCKER_HOST or `docker context use` at one.",
            ) from None
        self.version: str = facts["Version"]
        self.arch: str = facts["Arch"]
        self.is_podman = any("Podman" in each["Name"] for each in facts.get("Components") or ())

    @property
    def api_version(self) -> tuple[int, ...]:
        return tuple(map(int, self.api.api_version.split(".")))

    def info(self) -> dict[str, Any]:
        return self._info

    @functools.cached_property
    def _info(self) -> dict[str, Any]:
        with self.asking("describe itself"):
            return dict(self.api.info())

    @property
    def is_remote(self) -> bool:
        """Whether it is reached by anything but a socket of this host."""
        return bool(self._tunnel) or not self.api.base_url.startswith("http+docker://")

    @contextlib.contextmanager
    def asking(self, action: str) -> Iterator[None]:
        """Turns whatever goes wrong with a request into an EngineError."""
        if self._cancelled.is_set():
            raise KeyboardInterrupt
        try:
            yield
        except APIError as error:
            cause = f"the engine cannot {action}: {error.explanation or error}"
            raise EngineError(cause, advice=FULL_ADVICE * says_full(cause)) from None
        except _LOST as error:
            if self._cancelled.is_set():
                raise KeyboardInterrupt from None
            raise self.lost(action, _root_cause(error)) from None

    def lost(self, action: str, cause: str) -> EngineError:
        return EngineError(
            f"lost the engine at {self.name} while asking it to {action}: {cause}",
            advice="See that it runs and has disk space, then run this again.",
        )

    @contextlib.contextmanager
    def stoppable(self, stop: Callable[[], None]) -> Iterator[None]:
        """Work in a thread never sees Ctrl-C, so it says here how `cancel` can end it."""
        self._open.add(stop)
        try:
            if self._cancelled.is_set():
                raise KeyboardInterrupt
            yield
        finally:
            self._open.discard(stop)

    def cancel(self) -> None:
        self._cancelled.set()
        for stop in list(self._open):
            with contextlib.suppress(Exception):
                stop()

    def chunks(self, method: str, path: str, **options: Any) -> Generator[bytes, None, None]:
        """A response as it arrives, with no time limit: a large layer or a long compile can be quiet for hours."""
        with self.api.request(method, self._url(path), stream=True, timeout=None, **options) as response:
            if not response.ok:
                raise _failure(Answer(response.status_code, response.reason, response.content), response)
            with self.stoppable(lambda: shut_down(response.raw)):
                yield from response.iter_content(None if response.raw.chunked else 1 << 16)

    @contextlib.contextmanager
    def wire(self, protocol: str = "", timeout: float | None = None) -> Iterator[Wire]:
        """A new connection, on which nothing has been said."""
        with contextlib.closing(Wire(self.api, protocol, timeout)) as wire, self.stoppable(wire.hang_up):
            yield wire

    @contextlib.contextmanager
    def upgraded(
        self, path: str, headers: Sequence[tuple[str, str]] = (), protocol: str = "h2c", body: object = None
    ) -> Iterator[Wire]:
        """A connection on which the engine goes on in another protocol, by default HTTP/2."""
        upgrade = {"Connection": "Upgrade", "Upgrade": protocol, "Accept-Encoding": "identity"}
        request = self.api.prepare_request(requests.Request("POST", self._url(path), upgrade, json=body))
        with self.wire() as wire:
            answer = wire.ask(request, list(headers))
            if answer.status >= 400:
                raise _failure(answer)
            if answer.status != 101:
                raise APIError(answer.reason, None, f"{path} did not switch to {protocol}")
            yield wire

    def _url(self, path: str) -> str:
        return f"{self.api.base_url}/v{self.api.api_version}{path}"


def _failure(answer: Answer, response: requests.Response | None = None) -> APIError:
    # Podman may answer with a stream's error event, on which docker-py's own reader raises KeyError.
    said = [each.get("message") or stream.error_of(each) for each in stream.objects([answer.body])]
    text = "; ".join(filter(None, said)) or answer.body.decode(errors="replace").strip() or answer.reason
    return (NotFound if answer.status == 404 else APIError)(answer.reason, response, text)


def _share_connections(adapter: Any) -> None:
    """docker-py keeps a pool for each URL, which would be a new login for nearly every request."""
    pool = adapter.get_connection("http+docker://localhost")
    adapter.get_connection = lambda *_: pool


def _root_cause(error: BaseException) -> str:
    while inner := error.__cause__ or error.__context__:
        error = inner
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
