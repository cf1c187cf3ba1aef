"""Finds the image that a user names: in the engine, in a registry, or on disk."""

import sys
from collections.abc import Iterator

from imgkit.engine.client import Engine
from imgkit.engine.container import Container, ContainerSettings
from imgkit.engine.image import Image
from imgkit.engine.pull import obtain
from imgkit.engine.registries import registries_of
from imgkit.image.archives import Streamed, on_disk, open_archive
from imgkit.image.blobs import Blob
from imgkit.image.entries import DamagedError
from imgkit.image.reader import ImageReader, reading
from imgkit.image.source import Addressed, Described, Source, describe
from imgkit.registry.client import Registries
from imgkit.registry.manifest import digest_of
from imgkit.registry.reference import Reference
from imgkit.util.errors import EngineError, ReleaseError, UsageError
from imgkit.util.progress import Progress

SOURCES = ("engine", "registry")


def open_image(
    name: str,
    *,
    source: str | None = None,
    arch: str | None = None,
    context: str | None = None,
    pull: bool = False,
    progress: Progress | None = None,
) -> ImageReader:
    """A reference is read in the engine if that has it or `pull` is set, and else in its registry."""
    progress = progress or Progress()
    if source not in (None, *SOURCES):
        raise UsageError(f"an image cannot be read from '{source}'", advice="Choose from: engine, registry.")
    if pull and source == "registry":
        raise UsageError("--pull puts the image into the engine, and --from registry leaves the engine out")
    if place := on_disk(name):
        if source or pull:
            raise UsageError(
                f"{name} is on disk, and not in the {source or 'engine'}", advice="`docker load` it first."
            )
        with reading(name, UsageError):
            return _opened(name, *open_archive(*place, arch), arch, progress)
    reference = Reference.parse(name)
    if source != "registry":
        must = bool(source or pull or reference.is_own)
        try:
            engine = Engine(context)
        except EngineError:
            if must or context:
                raise
        else:
            if must or ((held := engine.find(name, arch)) and arch in (None, held.arch)):
                return in_engine(engine, obtain(engine, name, pull, progress, arch), name, progress)
    if reference.is_own:  # anyone may publish under that name
        raise UsageError(f"no registry is asked for {name}, which only an engine can have")
    opened = in_registry(reference, arch, registries_of(context, progress).pulling(), name)
    progress.note(f"{name} is its registry's {opened.image.id[7:19]}")
    return opened


def in_engine(engine: Engine, image: Image, name: str = "", progress: Progress | None = None) -> ImageReader:
    """The containerd store gives any one layer. Any other store gives only an export of them all."""
    from imgkit.engine import containerd

    source: Source = Streamed(lambda: engine.save(image), image.layers, image.identity.config, EngineError, False)
    stored, config = containerd.documents(engine, image)
    if stored:
        listed = containerd.layers(engine, image, stored)
        source = Addressed.of(
            config, listed, lambda digest: containerd.chunks(engine, digest), EngineError, stored.media_types
        )
    return ImageReader(name or image.id[:19], image, source, engine, progress)


def in_registry(reference: Reference, arch: str | None, registries: Registries, name: str = "") -> ImageReader:
    with reading(name := name or str(reference), ReleaseError):
        opened = _opened(name, *_described(reference, arch, registries), arch, registries.progress)
    opened.reference = reference
    return opened


def as_one_layer(engine: Engine, image: Image) -> ImageReader:
    """The files of a container that is never started, for an image whose layers the engine cannot give."""

    def export() -> Iterator[bytes]:
        with Container(engine, image, ["sh"], ContainerSettings()) as container:
            yield from container.export()

    digest = digest_of(" ".join(image.layers).encode())
    source = Addressed(b"{}", [digest], {digest: 0}, lambda _: Blob(digest, sys.maxsize, export(), False), EngineError)
    return ImageReader(image.id[:19], image, source, engine)


def _opened(name: str, found: Described, source: Source, arch: str | None, progress: Progress) -> ImageReader:
    image = found.image()
    if arch not in (None, image.arch):
        raise DamagedError(f"it is for {image.arch}, and has no image for {arch}")
    return ImageReader(name, image, source, None, progress)


def _described(reference: Reference, arch: str | None, registries: Registries) -> tuple[Described, Source]:
    def manifest(digest: str) -> bytes:
        if not (found := registries.manifest(reference.at(digest))):
            raise DamagedError(f"its registry lacks the manifest {digest[:19]}")
        return found.body

    if not (top := registries.manifest(reference)):
        raise ReleaseError(f"{reference.registry} has no image {reference}", advice="Check the name and the tag.")
    found = describe(top, arch, manifest, lambda digest: registries.blob(reference, digest))
    sizes = dict(found.layers)
    return found, Addressed.of(
        found.config,
        found.layers,
        lambda digest: registries.chunks(reference, digest, sizes[digest]),
        ReleaseError,
        found.media_types,
    )
