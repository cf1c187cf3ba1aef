"""Finds the image that a user names: in the engine, in a registry, or on disk."""

from imgkit.base.errors import EngineError, ReleaseError, UsageError
from imgkit.base.progress import Progress
from imgkit.engine.client import Engine
from imgkit.engine.image import Image
from imgkit.engine.obtain import obtain
from imgkit.layers.archives import on_disk, open_archive
from imgkit.layers.blobs import Blob
from imgkit.layers.entries import DamagedError
from imgkit.layers.opened import Opened, reading
from imgkit.layers.source import Addressed, Described, Source, describe
from imgkit.layers.streams import Streamed
from imgkit.oci.reference import Reference

SOURCES = ("engine", "registry")


def open_image(
    name: str,
    *,
    source: str | None = None,
    arch: str | None = None,
    context: str | None = None,
    pull: bool = False,
    progress: Progress | None = None,
) -> Opened:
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
    with reading(name, ReleaseError):
        opened = _opened(name, *_in_registry(reference, arch, context, progress), arch, progress)
    progress.note(f"{name} is its registry's {opened.image.id[7:19]}")
    return opened


def in_engine(engine: Engine, image: Image, name: str = "", progress: Progress | None = None) -> Opened:
    """The containerd store exports layers as a registry has them, and any other store unpacked."""
    from imgkit.engine import containerd

    stored, config = containerd.documents(engine, image)
    listed = stored.fields["layers"][: len(image.layers)] if stored else []
    digests = [each["digest"] for each in listed] if stored else image.layers
    sizes = {each["digest"]: each["size"] for each in listed}
    export = Streamed(
        lambda: engine.save(image), digests, image.identity.config, EngineError, bool(stored), config, sizes
    )
    return Opened(name or image.id[:19], image, export, engine, progress)


def _opened(name: str, found: Described, source: Source, arch: str | None, progress: Progress) -> Opened:
    image = found.image()
    if arch not in (None, image.arch):
        raise DamagedError(f"it is for {image.arch}, and has no image for {arch}")
    return Opened(name, image, source, None, progress)


def _in_registry(
    reference: Reference, arch: str | None, context: str | None, progress: Progress
) -> tuple[Described, Source]:
    from imgkit.engine.registries import registries_of

    registries = registries_of(context, progress).pulling()

    def manifest(digest: str) -> bytes:
        if not (found := registries.manifest(reference.at(digest))):
            raise DamagedError(f"its registry lacks the manifest {digest[:19]}")
        return found.body

    if not (top := registries.manifest(reference)):
        raise ReleaseError(f"{reference.registry} has no image {reference}", advice="Check the name and the tag.")
    found = describe(top, arch, manifest, lambda digest: registries.blob(reference, digest))
    sizes = dict(found.layers)

    def blob(digest: str) -> Blob:
        return Blob(digest, sizes[digest], registries.chunks(reference, digest))

    return found, Addressed(found.config, [digest for digest, _ in found.layers], sizes, blob, ReleaseError)
