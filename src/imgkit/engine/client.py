"""An engine, and its images."""

import contextlib
import json
import re
import threading
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from docker.errors import APIError, NotFound

from imgkit.engine import stream
from imgkit.engine.connection import FULL_ADVICE, Connection
from imgkit.engine.container import Container, ContainerSettings
from imgkit.engine.image import Image
from imgkit.registry import auth
from imgkit.registry.identity import Identity
from imgkit.registry.reference import Reference, allows_http
from imgkit.util.credentials import Redactor
from imgkit.util.errors import EngineError, ReleaseError, UsageError
from imgkit.util.files import says_full

_TAG_TRIES = 5
# The containerd store unpacks what was built for another CPU only for its first container.
_NOT_UNPACKED = re.compile(r"snapshot \S+ does not exist")


class Engine(Connection):
    def find(self, reference: str, arch: str | None = None) -> Image | None:
        """Where the engine holds several architectures under that name, `arch` chooses; by default the engine does."""
        with self.asking(f"inspect {reference}"):
            try:
                facts = self.api.inspect_image(reference)
            except NotFound:
                return None
        image = Image.inspected(facts)
        # The older store and Podman nearly always say where their layers are, which saves asking what they are.
        if self.is_podman or (facts.get("GraphDriver") or {}).get("Data"):
            return image
        from imgkit.engine import containerd

        if stored := containerd.complete(self, image, arch or image.arch):
            return stored
        return replace(image, identity=Identity(manifest=image.id)) if self.has_containerd_store() else image

    def locate(self, identity: Identity, arch: str) -> Image | None:
        """The image, under whichever of its digests this engine calls the ID."""
        return next(filter(None, (self.find(digest, arch) for digest in reversed(identity.digests))), None)

    def image(self, reference: str, arch: str | None = None) -> Image:
        """The image, pulled first if the engine lacks it and the reference names a registry."""
        parsed = Reference.parse(reference)
        if (found := self.find(reference, arch)) and arch in (None, found.arch):
            return found
        return self.pull(parsed, arch)

    def pull(self, reference: Reference, arch: str | None = None) -> Image:
        if reference.is_own:  # anyone may publish under that name
            wanted = f"{reference} for {arch}" if arch else reference
            raise UsageError(f"the engine has no image {wanted}", advice="Build it first, or name another image.")
        query = {"fromImage": reference.repository, "tag": reference.version, "platform": arch and f"linux/{arch}"}
        self._transfer("pull", reference, "/images/create", query)
        if not (image := self.find(str(reference), arch)):
            raise ReleaseError(f"the engine pulled {reference}, and cannot find it")
        return image

    def push(self, reference: Reference) -> None:
        self._transfer("push", reference, f"/images/{reference.repository}/push", {"tag": reference.version})

    def _transfer(self, verb: str, reference: Reference, path: str, query: dict[str, Any]) -> None:
        headers = {"X-Registry-Auth": auth.header(reference.registry)}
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
            advice = f"Check the name, the network and `docker login {reference.registry}`."
            raise ReleaseError(
                f"cannot {verb} {reference}: {Redactor()(faults[0])}",
                advice=FULL_ADVICE if verb == "pull" and says_full(faults[0]) else advice,
            )

    def tag(self, image: Image, reference: Reference) -> None:
        with self.asking(f"tag {reference}"):
            # The containerd store moves a tag by deleting and creating it, and another run can come in between.
            for _ in range(_TAG_TRIES - 1):
                with contextlib.suppress(APIError):
                    self.api.tag(image.id, reference.repository, reference.version, force=True)
                    return
            self.api.tag(image.id, reference.repository, reference.version, force=True)

    def remove(self, image: Image) -> None:
        """If it can be. The images under it stay, since they are the classic builder's cache."""
        with contextlib.suppress(OSError):
            self.api.remove_image(image.id, noprune=True)

    def untag(self, reference: Reference) -> None:
        with self.asking(f"remove the tag {reference}"), contextlib.suppress(APIError):
            self.api.remove_image(str(reference), noprune=True)

    def unpacked_size(self, image: Image) -> int:
        """The containerd store describes an image with its packed size."""
        return sum(self.layer_sizes(image)) if image.identity.manifest else image.size

    def layer_sizes(self, image: Image) -> list[int]:
        """What each instruction added, oldest first."""
        return [entry["Size"] for entry in self._history(image)]

    def instructions(self, image: Image) -> list[str]:
        """Oldest first."""
        return [entry.get("CreatedBy") or "" for entry in self._history(image)]

    def _history(self, image: Image) -> list[dict[str, Any]]:
        def ask() -> list[dict[str, Any]]:
            data = b"".join(self.chunks("GET", f"/images/{image.id}/history", params=self._only(image)))
            return list(reversed(json.loads(data) or ()))

        with self.asking("read an image's history"):
            try:
                return ask()
            except APIError as error:
                if not _NOT_UNPACKED.search(str(error.explanation)):
                    raise
            with Container(self, image, ["never-started"], ContainerSettings(user="0")):
                return ask()

    def save(self, image: Image) -> Iterator[bytes]:
        """The image as a tar stream."""
        with self.asking("export the image"):
            yield from self.chunks("GET", f"/images/{image.id}/get", params=self._only(image))

    def _only(self, image: Image) -> dict[str, str]:
        """Chooses among the images of an index. An engine older than Docker 28 ignores it."""
        return {"platform": json.dumps({"os": "linux", "architecture": image.arch})} if image.identity.index else {}

    def load(self, archive: Iterator[bytes]) -> list[str]:
        """Returns the name, or else the ID, of each image in it."""
        with self.asking("import the image"):
            events = list(stream.objects(self.chunks("POST", "/images/load?quiet=1", data=archive)))
        for fault in filter(None, map(stream.error_of, events)):
            raise EngineError(f"the engine at {self.name} cannot import the image: {fault}")
        return re.findall(r"Loaded image(?: ID)?: (\S+)", "".join(str(each.get("stream")) for each in events))

    def receive(self, sender: "Engine", image: Image) -> Image:
        """Copies an image from another engine. Its ID here is another one if the two keep images differently."""
        names = self.load(sender.save(image))
        for found in filter(None, (self.find(name, image.arch) for name in (*names, *image.identity.digests))):
            if found.identity.is_same(image.identity):
                return found
        raise EngineError(f"the engine at {self.name} imported {image.id[:19]}, and has another image")

    def has_containerd_store(self) -> bool:
        return ["driver-type", "io.containerd.snapshotter.v1"] in (self.info().get("DriverStatus") or ())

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
