"""Takes an image from an engine to a registry."""

from imgkit.base.errors import ReleaseError
from imgkit.engine.client import Engine
from imgkit.engine.image import Image
from imgkit.oci.reference import Reference
from imgkit.oci.registry import Registries, RemoteImage


def push(engine: Engine, image: Image, reference: Reference, registries: Registries) -> RemoteImage:
    """The engine's word is not taken for it: the registry must have these very bytes under the tag."""
    engine.tag(image, reference)
    engine.push(reference)
    pushed = registries.image(reference, image.arch)
    if not pushed or not pushed.identity.is_same(image.identity):
        raise ReleaseError(f"after the push, {reference} is not the image {image.id[:19]}", advice="Run this again.")
    return pushed
