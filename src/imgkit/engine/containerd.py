"""Reads from the containerd store what the Engine API leaves out of an image's description.

That API gives no config digest, describes the host's architecture where a name holds several, and lists a
repository's digest for every tag, even one that no registry has seen.
"""

import contextlib
import json
import re
from collections.abc import Iterator
from dataclasses import replace

from docker.errors import APIError

from imgkit.engine.buildkit import control, grpc
from imgkit.engine.buildkit.protobuf import Message, encode
from imgkit.engine.connection import Connection
from imgkit.engine.image import Image, settings_in
from imgkit.registry.identity import Identity
from imgkit.registry.manifest import OCI_MANIFEST, Manifest
from imgkit.registry.reference import Reference
from imgkit.util.errors import EngineError

_CONTENT = "/containerd.services.content.v1.Content/"
_SOURCE = "containerd.io/distribution.source."
_UNPACKED = "containerd.io/uncompressed"
_DIGEST, _DATA, _INFO, _SIZE, _LABELS = 1, 2, 1, 2, 5


def complete(engine: Connection, image: Image, arch: str) -> Image | None:
    """The image for `arch` if the store has one under this ID. None if the store cannot be read, or lacks the ID."""
    with engine.asking(f"read {image.id[:19]}"):
        try:
            with control.channel(engine) as channel:
                store = _Store(channel)
                return store.image(image, arch) or store.image(image, image.arch)
        except APIError:
            return None


def documents(engine: Connection, image: Image) -> tuple[Manifest | None, bytes]:
    """Its manifest and its config. None and nothing for an image of another store."""
    if image.identity.manifest:
        with engine.asking(f"read {image.id[:19]}"), contextlib.suppress(APIError), control.channel(engine) as channel:
            store = _Store(channel)
            return store.manifest(image.identity.manifest), store.read(image.identity.config or "")
    return None, b""


class AbsentLayerError(EngineError):
    """The store can run the image, and has a layer of it only unpacked."""


def layers(engine: Connection, image: Image, manifest: Manifest) -> list[tuple[str, int]]:
    """The digest and the size of each layer's blob.

    A pull leaves out a layer that another image has brought in another compression. That image's blob stands in.
    """
    with engine.asking(f"read {image.id[:19]}"), control.channel(engine) as channel:
        store = _Store(channel)
        return [
            (None if store.has(each["digest"]) else store.unpacking_to(unpacked)) or (each["digest"], each["size"])
            for each, unpacked in zip(manifest.fields["layers"] or (), image.layers, strict=False)
        ]


def has(engine: Connection, digest: str) -> bool:
    with engine.asking(f"look for the layer {digest[:19]}"), control.channel(engine) as channel:
        return _Store(channel).has(digest)


def chunks(engine: Connection, digest: str) -> Iterator[bytes]:
    """One layer, as a registry has it. The engine's export would give every layer of the image."""
    with engine.asking(f"read the layer {digest[:19]}"), control.channel(engine) as channel:
        empty = True
        for part in _Store(channel).answers("Read", digest):
            empty = False
            yield part.data(_DATA)
    if empty:
        raise AbsentLayerError(
            f"the engine has the layer {digest[:19]} only unpacked, and cannot give it",
            advice="Read the image from its registry, with --from registry. `diff --no-files` needs no layer.",
        )


class _Store:
    def __init__(self, channel: grpc.Channel) -> None:
        self._channel, self._events = channel, channel.events()

    def image(self, image: Image, arch: str) -> Image | None:
        top = manifest = self.manifest(image.id)
        while manifest and manifest.is_index:
            manifest = self.manifest(manifest.images.get(arch, ""))
        if not top or not manifest or not (data := self.read(digest := manifest.fields["config"]["digest"])):
            return None
        config, sources = json.loads(data), self._sources(digest) or set()
        if sources and not self._was_transferred(manifest, sources):
            sources = set()
        return replace(
            image,
            identity=Identity(digest, manifest.digest, None if top is manifest else top.digest),
            arch=config.get("architecture", ""),
            layers=config.get("rootfs", {}).get("diff_ids") or [],
            digests=[name for name in image.digests if _source_of(Reference.parse(name)) in sources],
            **settings_in(config.get("config") or {}),
        )

    def manifest(self, digest: str) -> Manifest | None:
        data = self.read(digest)
        return Manifest(OCI_MANIFEST, data) if data else None

    def read(self, digest: str) -> bytes:
        return b"".join(part.data(_DATA) for part in self.answers("Read", digest))

    def has(self, digest: str) -> bool:
        return bool(list(self.answers("Info", digest)))

    def unpacking_to(self, digest: str) -> tuple[str, int] | None:
        answers = list(self.answers("List", f'labels."{_UNPACKED}"=={json.dumps(digest)}'))
        found = (each for answer in answers for each in answer.messages(_INFO))
        return min(((each.text(_DIGEST), each.integer(_SIZE)) for each in found), default=None)

    def _was_transferred(self, manifest: Manifest, sources: set[tuple[str, str]]) -> bool:
        """BuildKit marks the config of any base with that base's name, local or not. Only a transfer marks a layer.

        A pull leaves out a layer that is unpacked already. One with only other marks than the config's is shared
        with another image, as an empty layer is, and so the next one down decides.
        """
        for layer in reversed(manifest.fields["layers"] or ()):
            marks = self._sources(layer["digest"])
            if marks is None or marks & sources:
                return True
            if not marks:
                return False
        return True

    def _sources(self, digest: str) -> set[tuple[str, str]] | None:
        """The hosts and paths that the store has pulled this blob from, or pushed it to. None if it lacks the blob."""
        if not (answers := list(self.answers("Info", digest))):
            return None
        return {
            (name.removeprefix(_SOURCE), path)
            for name, paths in Message(answers[0].data(_INFO)).mapping(_LABELS).items()
            for path in paths.split(",")
            if name.startswith(_SOURCE)
        }

    def answers(self, method: str, subject: str) -> Iterator[Message]:
        """`subject` is a digest, or a filter for List. There is no answer for what the store lacks."""
        call, has_begun = self._channel.call(_CONTENT + method, encode({_DIGEST: subject})), False
        for event in self._events:
            if isinstance(event, grpc.Received):
                has_begun = True
                yield Message(event.message)
            elif isinstance(event, grpc.Ended) and event.call == call:
                if has_begun and event.status != grpc.OK:
                    raise ConnectionError(event.error)
                return


def _source_of(reference: Reference) -> tuple[str, str]:
    """The store notes a host without its port."""
    return re.sub(r":\d+$", "", reference.registry).strip("[]"), reference.path
