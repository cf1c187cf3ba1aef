"""One connection to an engine, and its images."""

import contextlib
import http.client
import os
import socket
import threading
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from typing import Any

import docker
import requests
import urllib3
from docker.errors import APIError, DockerException, NotFound

from imgkit.base.credentials import Redactor
from imgkit.base.errors import EngineError, ReleaseError, UsageError
from imgkit.engine import contexts, stream
from imgkit.oci import logins
from imgkit.oci.reference import Reference, allows_http

_LOST = (requests.RequestException, urllib3.exceptions.HTTPError, http.client.HTTPException, ConnectionError)


@dataclass(frozen=True)
class Image:
    id: str
    arch: str
    user: str
    labels: dict[str, str]
    env: dict[str, str]
    entrypoint: list[str]
    cmd: list[str]
    workdir: str
    layers: list[str]
    size: int
    tags: list[str]
    digests: list[str]

    @property
    def runs_as_root(self) -> bool:
        return self.user.partition(":")[0] in ("", "0", "root")

    def digest_in(self, reference: Reference) -> str | None:
        """Its digest in that repository, if it was ever pulled from it or pushed to it."""
        known = (Reference.parse(text) for text in self.digests)
        return next((each.digest for each in known if each.repository == reference.repository), None)


class Engine:
    """`context` is a Docker context; by default DOCKER_HOST or the current context decides."""

    def __init__(self, context: str | None = None) -> None:
        context = context or (None if os.environ.get("DOCKER_HOST") else os.environ.get("DOCKER_CONTEXT"))
        self.context = context
        self.name = f"context '{context}'" if context else os.environ.get("DOCKER_HOST") or "the default socket"
        self._open: set[Callable[[], None]] = set()
        self._cancelled = threading.Event()
        client: Any = docker.DockerClient
        options = {"timeout": 600, "use_ssh_client": True, "max_pool_size": 32}
        try:
            if context and context != "default":
                self.api: Any = client(**contexts.connection(context), **options).api
            else:
                self.api = client.from_env(use_context=not context, **options).api
            facts = self.api.version()
        except (DockerException, *_LOST, ImportError, ValueError) as error:
            raise EngineError(
                f"no container engine answers at {self.name}: {_root_cause(error)}",
                advice="Start Docker or Podman, or point DOCKER_HOST or `docker context use` at one.",
            ) from None
        self.version: str = facts["Version"]
        self.arch: str = facts["Arch"]
        self.is_podman = any("Podman" in each["Name"] for each in facts.get("Components") or ())

    @contextlib.contextmanager
    def asking(self, action: str) -> Iterator[None]:
        """Turns whatever goes wrong with a request into an EngineError."""
        if self._cancelled.is_set():
            raise KeyboardInterrupt
        try:
            yield
        except APIError as error:
            raise EngineError(f"the engine cannot {action}: {error.explanation or error}") from None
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
        response = self.api.request(method, self.api._url(path), stream=True, timeout=None, **options)

        def hang_up() -> None:
            with socket.socket(fileno=os.dup(response.raw.fileno())) as connection:
                connection.shutdown(socket.SHUT_RDWR)

        with response, self.stoppable(hang_up):
            if not response.ok:
                # Podman may answer with a stream's error event, on which docker-py's own reader raises KeyError.
                said = [each.get("message") or stream.error_of(each) for each in stream.objects([response.content])]
                kind = NotFound if response.status_code == 404 else APIError
                raise kind(response.reason, response, "; ".join(filter(None, said)) or response.text.strip())
            yield from response.iter_content(None if response.raw.chunked else 1 << 16)

    def find(self, reference: str) -> Image | None:
        with self.asking(f"inspect {reference}"):
            try:
                facts = self.api.inspect_image(reference)
            except NotFound:
                return None
        config = facts.get("Config") or {}
        return Image(
            id="sha256:" + facts["Id"].removeprefix("sha256:"),
            arch=facts["Architecture"],
            user=config.get("User") or "",
            labels=config.get("Labels") or {},
            env=dict(pair.partition("=")[::2] for pair in config.get("Env") or ()),
            entrypoint=config.get("Entrypoint") or [],
            cmd=config.get("Cmd") or [],
            workdir=config.get("WorkingDir") or "/",
            layers=facts["RootFS"].get("Layers") or [],
            size=facts["Size"],
            tags=facts.get("RepoTags") or [],
            digests=facts.get("RepoDigests") or [],
        )

    def image(self, reference: str, arch: str | None = None) -> Image:
        """The image, pulled first if the engine lacks it and the reference names a registry."""
        parsed = Reference.parse(reference)
        if (found := self.find(reference)) and arch in (None, found.arch):
            return found
        return self.pull(parsed, arch)

    def pull(self, reference: Reference, arch: str | None = None) -> Image:
        if reference.is_own:  # anyone may publish under that name
            wanted = f"{reference} for {arch}" if arch else reference
            raise UsageError(f"the engine has no image {wanted}", advice="Build it first, or name another image.")
        query = {"fromImage": reference.repository, "tag": reference.version, "platform": arch and f"linux/{arch}"}
        self._transfer("pull", reference, "/images/create", query)
        if not (image := self.find(str(reference))):
            raise ReleaseError(f"the engine pulled {reference}, and cannot find it")
        return image

    def push(self, reference: Reference) -> None:
        self._transfer("push", reference, f"/images/{reference.repository}/push", {"tag": reference.version})

    def _transfer(self, verb: str, reference: Reference, path: str, query: dict[str, Any]) -> None:
        headers = {"X-Registry-Auth": logins.header(reference.registry)}
        if self.is_podman and allows_http(reference.registry):
            query = query | {"tlsVerify": "false"}
        with self.asking(f"{verb} {reference}"):
            try:
                # A failed transfer still answers 200. Its error is one of the events.
                events = stream.objects(self.chunks("POST", path, params=query, headers=headers))
                faults = [fault for event in events if (fault := stream.error_of(event))]
            except APIError as error:
                faults = [str(error.explanation)]
        if faults:
            raise ReleaseError(
                f"cannot {verb} {reference}: {Redactor()(faults[0])}",
                advice=f"Check the name, the network and `docker login {reference.registry}`.",
            )

    def tag(self, image: Image, reference: Reference) -> None:
        with self.asking(f"tag {reference}"):
            self.api.tag(image.id, reference.repository, reference.version, force=True)

    def layer_sizes(self, image: Image) -> list[int]:
        """What each instruction added, oldest first."""
        with self.asking("read an image's history"):
            return [entry["Size"] for entry in reversed(self.api.history(image.id))]

    def save(self, image: Image) -> Iterator[bytes]:
        """The image as a tar stream."""
        with self.asking("export the image"):
            yield from self.chunks("GET", f"/images/{image.id}/get")

    def load(self, chunks: Iterator[bytes]) -> None:
        with self.asking("import the image"):
            events = stream.objects(self.chunks("POST", "/images/load?quiet=1", data=chunks))
            for fault in filter(None, map(stream.error_of, events)):
                raise EngineError(f"the engine at {self.name} cannot import the image: {fault}")

    def info(self) -> dict[str, Any]:
        with self.asking("describe itself"):
            return dict(self.api.info())

    def has_default_network(self) -> bool:
        with self.asking("list its networks"):
            return any(each["Name"] in ("bridge", "podman") for each in self.api.networks())

    def proxy_arguments(self) -> dict[str, str]:
        """The proxies in the user's Docker configuration, as `docker build` would pass them."""
        return dict(self.api._proxy_configs.get_environment())


class Engines:
    """Connects to each context once, when it is first needed."""

    def __init__(self) -> None:
        self._connected: dict[str | None, Engine] = {}
        self._lock = threading.Lock()

    def get(self, context: str | None = None) -> Engine:
        with self._lock:
            if context not in self._connected:
                self._connected[context] = Engine(context)
            return self._connected[context]

    def cancel(self) -> None:
        for engine in list(self._connected.values()):
            engine.cancel()


def _root_cause(error: BaseException) -> str:
    while inner := error.__cause__ or error.__context__:
        error = inner
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
