"""Takes an image from an engine to a registry."""

import contextlib
import re

from imgkit.engine.client import Engine
from imgkit.engine.image import Image
from imgkit.registry.client import Registries, RemoteImage
from imgkit.registry.errors import RegistryError, cut_short_advice, patiently
from imgkit.registry.reference import Reference
from imgkit.release.layer_check import LayerCheck
from imgkit.util.errors import ReleaseError

# How engines pass on a registry's "later".
_BUSY = re.compile(
    r"(?i)too ?many ?requests|bad gateway|service unavailable|gateway time-?out|(?:status|HTTP):? (?:429|50[234])"
)
_BROKEN = "500 Internal Server Error"
_TRIES = 3


def push(engine: Engine, image: Image, reference: Reference, registries: Registries, layers: LayerCheck) -> RemoteImage:
    """The engine's word is not taken for it: the registry must have these very bytes under the tag."""
    engine.tag(image, reference)
    with contextlib.suppress(ReleaseError):  # where tags are immutable, a rerun could not push it again
        pushed = registries.image(reference, image.arch)
        if pushed and pushed.identity.is_same(image.identity) and not layers.mismatch(pushed):
            return pushed
    try:
        patiently(lambda: _push(engine, reference, registries), registries.progress)
    except ReleaseError:
        # A later release would take the name for a place where reports may be.
        if image.tags and str(reference) not in image.tags:
            engine.untag(reference)
        raise
    pushed = registries.image(reference, image.arch)
    if not pushed or not pushed.identity.is_same(image.identity):
        raise ReleaseError(f"after the push, {reference} is not the image {image.id[:19]}", advice="Run this again.")
    # The older store and Podman pack the layers that they run. The containerd store sends the blobs that it was given.
    if not image.identity.manifest and (now := engine.find(image.id)) and str(pushed.reference) in now.digests:
        layers.accept(pushed)
    layers.confirm(pushed)
    return pushed


def _push(engine: Engine, reference: Reference, registries: Registries) -> None:
    try:
        engine.push(reference)
    except ReleaseError as failure:
        try:  # The containerd store passes on the registry's status, and not its words.
            registries.refuse_unwritable(reference)
        except RegistryError as refusal:
            raise ReleaseError(f"{failure.cause}\n{refusal.cause}", advice=refusal.advice) from None
        advice = cut_short_advice(reference.repository) if _BROKEN in failure.cause else ""
        raise RegistryError(failure.cause, advice=advice, tries=_TRIES if _BUSY.search(failure.cause) else 1) from None
