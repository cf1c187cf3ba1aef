"""Chooses between the engine's image and the registry's image of the same name."""

from imgkit.engine.client import Engine
from imgkit.engine.image import Image
from imgkit.engine.registries import registries_of
from imgkit.registry.reference import Reference
from imgkit.util.errors import ReleaseError
from imgkit.util.progress import Progress


def connect_and_obtain(context: str | None, name: str, pull: bool, progress: Progress | None) -> tuple[Engine, Image]:
    engine = Engine(context)
    return engine, obtain(engine, name, pull, progress or Progress())


def obtain(engine: Engine, name: str, pull: bool, progress: Progress, arch: str | None = None) -> Image:
    """The engine's, unless it has none or `pull` is set. Says which, and warns if the registry's is another."""
    reference = Reference.parse(name)
    if reference.is_own or reference.digest:
        return engine.image(name, arch)
    if pull or not (image := engine.find(name, arch)) or arch not in (None, image.arch):
        image = engine.pull(reference, arch)
        progress.note(f"{name} was pulled, and is {image.id[7:19]}")
        return image
    progress.note(f"{name} is the engine's {image.id[7:19]}")
    if image.may_be_in(reference) and (moved := _other_digest(engine, reference, image)):
        progress.note(f"warning: in its registry, {name} is now another image, {moved[:19]}; --pull takes that one")
    return image


def _other_digest(engine: Engine, reference: Reference, image: Image) -> str | None:
    registries = registries_of(engine, brief=True).pulling()
    try:
        digest = registries.digest(reference)
        if not digest or digest in (image.digest_in(reference), *image.identity.digests):
            return None
        remote = registries.image(reference.at(digest), image.arch)
    except ReleaseError:  # offline, the engine's image is all there is
        return None
    return None if remote and remote.identity.is_same(image.identity) else digest
