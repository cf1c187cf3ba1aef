"""The image that a release starts from, and every report of it that can be found."""

import contextlib
from dataclasses import dataclass

from imgkit.base.errors import EngineError, ReleaseError
from imgkit.engine.client import Engine
from imgkit.engine.image import Image
from imgkit.lock.upstream import host_arch
from imgkit.oci.reference import Reference
from imgkit.oci.registry import Registries, RemoteImage
from imgkit.recipe.model import Recipe
from imgkit.release import evidence
from imgkit.release.options import ReleaseOptions
from imgkit.verify import store
from imgkit.verify.report import Report


@dataclass(frozen=True)
class Local:
    engine: Engine
    image: Image


def find(recipe: Recipe, options: ReleaseOptions, registries: Registries) -> Local | RemoteImage:
    """The registry's image, unless only the engine has it.

    A name with no host is Docker Hub's only if the engine lacks it, or has pulled or pushed it under that name.
    """
    name, arch = options.image or recipe.tag, options.arch
    reference = Reference.parse(name)
    source: Local | RemoteImage | None = None
    if reference.digest or reference.has_host:
        source = registries.image(reference, arch or host_arch())
    if not source and not reference.digest:
        source = _local(recipe, options, required=reference.is_own or "/" not in name)
        on_hub = not reference.has_host and not reference.is_own and "/" in name
        if on_hub and (not source or source.image.may_be_in(reference)):
            source = registries.image(reference, arch or host_arch()) or source
    if not source:
        raise ReleaseError(f"refused: there is no image {name}", advice="Build it first, or name another with --image.")
    if arch not in (None, found := (source.image if isinstance(source, Local) else source).arch):
        raise ReleaseError(f"refused: {name} is for {found}, not {arch}")
    return source


def _local(recipe: Recipe, options: ReleaseOptions, required: bool) -> Local | None:
    """A machine that only releases from a registry needs no engine."""
    with contextlib.suppress(*(() if required else (EngineError,))):
        engine = Engine(options.context or recipe.settings.context)
        if image := engine.find(options.image or recipe.tag, options.arch):
            return Local(engine, image)
    return None


def reports(source: Local | RemoteImage, target: str, registries: Registries) -> list[Report]:
    """From this machine, and from each registry that is known to hold the image."""
    image = source.image if isinstance(source, Local) else source
    found = [report for report in store.reports(image.identity) if report.arch == image.arch]
    for copy in _pushed_copies(source.image, registries) if isinstance(source, Local) else [source]:
        found += evidence.reports(registries, copy) + _under_an_index(copy, target, registries)
    return found


def _pushed_copies(image: Image, registries: Registries) -> list[RemoteImage]:
    """Other machines store their reports beside these. The engine also remembers registries that are gone."""
    copies = {}
    for reference in map(Reference.parse, image.digests + image.tags):  # Podman notes no digest of what it has pushed
        with contextlib.suppress(ReleaseError):
            copy = registries.image(reference, image.arch) if image.may_be_in(reference) else None
            if copy and copy.identity.is_same(image.identity):
                copies[copy.reference] = copy
    return list(copies.values())


def _under_an_index(image: RemoteImage, target: str, registries: Registries) -> list[Report]:
    """This machine's reports that give only an engine's ID, where that is of an index which holds the image."""
    found = []
    for report in store.without_identity():
        if report.target == target and Reference.parse(report.reference).repository == image.reference.repository:
            with contextlib.suppress(ReleaseError):  # asked for a config's digest, some registries fail
                held = registries.image(image.reference.at(report.image), report.arch)
                found += [report] if held and held.identity.is_same(image.identity) else []
    return found
