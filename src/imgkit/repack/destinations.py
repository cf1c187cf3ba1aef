"""Where new layers go: a registry, the containerd store, or Docker's older store. Each gets only what it lacks."""

import contextlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import IO, Protocol

from imgkit.engine import containerd
from imgkit.engine.client import Engine
from imgkit.engine.image import Image
from imgkit.image import packing
from imgkit.image.entries import Entry
from imgkit.image.reader import ImageReader
from imgkit.registry.client import Registries
from imgkit.registry.manifest import GZIP, OCI_INDEX, Descriptor, Manifest, digest_of
from imgkit.registry.reference import Reference
from imgkit.util import limits
from imgkit.util.cache import Cache
from imgkit.util.errors import EngineError
from imgkit.util.files import fill, unnamed

_BLOBS = Cache("blobs")


@dataclass
class Outgoing:
    """`tar` gives its size and its bytes. The destination sets `blob`, and `was_packed` if it had to compress it.

    A layer that `is_kept` stays the blob that it was, even one that is not compressed.
    """

    diff_id: str
    tar: Callable[[], tuple[int, Iterable[bytes]]]
    is_kept: bool = False
    blob: Descriptor | None = None
    was_packed: bool = False


class Destination(Protocol):
    def add(self, layer: Outgoing) -> None:
        """Several threads may call this at once."""

    def finish(self, config: bytes, layers: Sequence[Outgoing], release: Callable[[], None]) -> str:
        """Returns the image's digest. `release` frees the layers' sources, once those are no longer needed."""


class _OfBlobs:
    """`donors` are images whose blobs serve for equal layers. Nodes have the first one's."""

    def __init__(self, donors: Sequence[ImageReader], stack: contextlib.ExitStack) -> None:
        self._donors, self._stack = [(each, each.stored_blobs()) for each in donors], stack

    def has(self, digest: str) -> bool:
        raise NotImplementedError

    def put(self, blob: Descriptor, content: Callable[[], IO[bytes]], source: Reference | None) -> None:
        raise NotImplementedError

    def add(self, layer: Outgoing) -> None:
        for donor, blobs in self._donors:
            if (blob := blobs.get(layer.diff_id)) and (blob.is_compressed or layer.is_kept):
                with contextlib.suppress(containerd.AbsentLayerError):
                    layer.blob = self._copied(blob, donor)
                    return
        digest, _, size = _BLOBS.read(key := layer.diff_id.removeprefix("sha256:")).decode().partition(" ")
        if size.isdigit() and self.has(digest):
            layer.blob = Descriptor(GZIP, digest, int(size))
            return
        file = self._file((packed := packing.Digest()).of(packing.gzipped(layer.tar()[1])))
        layer.blob, layer.was_packed = Descriptor(GZIP, str(packed), packed.size), True
        self.put(layer.blob, lambda: file, None)
        _BLOBS.add(key, f"{layer.blob.digest} {layer.blob.size}".encode())

    def _copied(self, blob: Descriptor, donor: ImageReader) -> Descriptor:
        if not self.has(blob.digest):
            self.put(blob, lambda: self._file(donor.stored(blob.digest)), donor.reference)
        return blob

    def _file(self, chunks: Iterable[bytes]) -> IO[bytes]:
        return fill(self._stack.enter_context(unnamed(is_large=True)), chunks)

    def _manifest(self, config: bytes, layers: Sequence[Outgoing]) -> Manifest:
        _BLOBS.trim()
        return Manifest.of_image(config, [each.blob for each in layers if each.blob])


class ToRegistry(_OfBlobs):
    """The tag is set last."""

    def __init__(
        self, registries: Registries, to: Reference, donors: Sequence[ImageReader], stack: contextlib.ExitStack
    ) -> None:
        super().__init__(donors, stack)
        self._registries, self._to = registries, to

    def has(self, digest: str) -> bool:
        return self._registries.has_blob(self._to, digest)

    def put(self, blob: Descriptor, content: Callable[[], IO[bytes]], source: Reference | None) -> None:
        files: list[IO[bytes]] = []

        def rewound() -> IO[bytes]:
            files[:] = files or [content()]
            files[0].seek(0)
            return files[0]

        self._registries.put_layer(self._to, blob.digest, rewound, source)
        for file in files:
            file.close()

    def finish(self, config: bytes, layers: Sequence[Outgoing], release: Callable[[], None]) -> str:
        self._registries.put_blob(self._to, config)
        self._registries.set_tag(self._to, manifest := self._manifest(config, layers))
        return manifest.digest


class ToContainerd(_OfBlobs):
    def __init__(self, engine: Engine, donors: Sequence[ImageReader], stack: contextlib.ExitStack) -> None:
        super().__init__(donors, stack)
        self._engine = engine
        self._files: dict[Descriptor, IO[bytes]] = {}

    def has(self, digest: str) -> bool:
        return containerd.has(self._engine, digest)

    def put(self, blob: Descriptor, content: Callable[[], IO[bytes]], source: Reference | None) -> None:
        self._files[blob] = content()

    def finish(self, config: bytes, layers: Sequence[Outgoing], release: Callable[[], None]) -> str:
        release()
        manifest = self._manifest(config, layers)
        documents = {_path(digest_of(each)): each for each in (config, manifest.body)}
        documents["index.json"] = Manifest.of(OCI_INDEX, manifests=[manifest.descriptor]).body
        documents["oci-layout"] = b'{"imageLayoutVersion": "1.0.0"}'
        members = ((_path(blob.digest), blob.size, _drained(file)) for blob, file in self._files.items())
        self._engine.load(_archive(documents, members))
        return manifest.digest


class ToOlderStore:
    """It takes plain tar files, and has a layer only above the very same layers."""

    def __init__(self, engine: Engine, donors: Sequence[ImageReader]) -> None:
        self._engine = engine
        own = (engine.find(each.image.identity.key) for each in donors if not engine.is_podman)
        self._chains = [each.layers for each in own if each]

    def add(self, layer: Outgoing) -> None:
        pass

    def finish(self, config: bytes, layers: Sequence[Outgoing], release: Callable[[], None]) -> str:
        pairs = (zip(chain, (each.diff_id for each in layers), strict=False) for chain in self._chains)
        held = max((len(list(takewhile(lambda pair: pair[0] == pair[1], each))) for each in pairs), default=0)
        listed = [{"Config": "config.json", "Layers": [f"{number}.tar" for number in range(len(layers))]}]

        def members() -> Iterator[tuple[str, int, Iterable[bytes]]]:
            for number, layer in list(enumerate(layers))[held:]:
                layer.was_packed = True
                yield f"{number}.tar", *layer.tar()
            release()

        self._engine.load(_archive({"config.json": config, "manifest.json": json.dumps(listed).encode()}, members()))
        return digest_of(config)


def of_engine(engine: Engine, donors: Sequence[ImageReader], stack: contextlib.ExitStack) -> Destination:
    return ToContainerd(engine, donors, stack) if engine.has_containerd_store() else ToOlderStore(engine, donors)


def loaded(engine: Engine, digest: str, arch: str) -> Image:
    if not (image := engine.find(digest, arch)):
        raise EngineError(f"the engine imported {digest[:19]}, and cannot find it")
    return image


def _path(digest: str) -> str:
    return "blobs/" + digest.replace(":", "/")


def _drained(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(lambda: file.read(limits.MIB), b"")


def _archive(documents: dict[str, bytes], members: Iterable[tuple[str, int, Iterable[bytes]]]) -> Iterator[bytes]:
    """The documents come last, so an archive that breaks off makes no image."""
    for each in (members, ((name, len(data), [data]) for name, data in documents.items())):
        for name, size, chunks in each:
            yield packing.header(Entry(f"/{name}", "file", 0o644, size=size))
            yield from filter(None, chunks)
            yield from filter(None, [packing.padding(size)])
    yield packing.END
