"""The images that a release starts from, and every report of them that can be found."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

from imgkit.engine.client import Engine
from imgkit.engine.image import Image
from imgkit.recipe.model import Recipe
from imgkit.registry import artifacts, index
from imgkit.registry.client import Registries, RemoteImage
from imgkit.registry.errors import DeniedError, HiddenError, RegistryError
from imgkit.registry.index import Contents
from imgkit.registry.manifest import json_object
from imgkit.registry.reference import Reference
from imgkit.release import attestations, evidence
from imgkit.release.layer_check import LayerCheck
from imgkit.release.options import ReleaseOptions
from imgkit.release.push import push
from imgkit.util.errors import EngineError, ReleaseError, UsageError
from imgkit.verify import store
from imgkit.verify.report import Report


@dataclass(frozen=True)
class Local:
    engine: Engine
    image: Image


@dataclass(frozen=True)
class Candidate:
    """One architecture's image. `name` is how a command would name it."""

    name: str
    held: Local | RemoteImage
    shares_an_index: bool = False

    @property
    def image(self) -> Image | RemoteImage:
        return self.held.image if isinstance(self.held, Local) else self.held

    @property
    def origin(self) -> str:
        return f"the engine's {self.held.image.id[7:19]}" if isinstance(self.held, Local) else self.name


@dataclass(frozen=True)
class Sources:
    """`parts` has what each name stands for, and `candidates` every image in them that could be run."""

    parts: tuple[Local | Contents, ...]
    candidates: tuple[Candidate, ...]


def find(recipe: Recipe, options: ReleaseOptions, registries: Registries) -> Sources:
    parts = {name: _find(name, recipe, options, registries) for name in options.images or (recipe.tag,)}
    candidates, owners = [], dict[str, str]()
    for name, part in parts.items():
        if isinstance(part, Local):
            candidates.append(Candidate(name, part))
        else:
            candidates += [Candidate(str(image.reference), image, len(part.images) > 1) for image in part.images]
        for arch in _architectures(part):
            if owners.setdefault(arch, name) != name:
                raise ReleaseError(
                    f"refused: {owners[arch]} and {name} both have an image for {arch}",
                    advice="Give one --image for each architecture.",
                )
    return Sources(tuple(parts.values()), tuple(candidates))


def _architectures(part: Local | Contents) -> list[str]:
    return [part.image.arch] if isinstance(part, Local) else [image.arch for image in part.images]


def _find(name: str, recipe: Recipe, options: ReleaseOptions, registries: Registries) -> Local | Contents:
    """What the registry has, unless only the engine has it.

    A name with no host is Docker Hub's only if the engine lacks it, or has pulled or pushed it under that name.
    """
    reference, arch = Reference.parse(name), options.arch
    part: Local | Contents | None = None
    if reference.digest or reference.has_host:
        try:
            part = index.read(registries, reference)
        except HiddenError:  # `copies` asks again, if it is the engine's
            if not (part := _local(name, recipe, options, required=False)):
                raise
    if not part and not reference.digest:
        part = _local(name, recipe, options, required=reference.is_own or "/" not in name)
        on_hub = not reference.has_host and not reference.is_own and "/" in name
        if on_hub and (not part or part.image.may_be_in(reference)):
            part = index.read(registries, reference) or part
    if not part or not (found := _architectures(part)):
        raise ReleaseError(f"refused: there is no image {name}", advice="Build it first, or name another with --image.")
    if arch not in (None, *found):
        raise ReleaseError(f"refused: {name} is for {' and '.join(found)}, not {arch}")
    if isinstance(part, Contents):
        part = part.only([image for image in part.images if arch in (None, image.arch)])
        index.refuse_mislabelled(part)
    return part


def _local(name: str, recipe: Recipe, options: ReleaseOptions, required: bool) -> Local | None:
    """A machine that only releases from a registry needs no engine."""
    with contextlib.suppress(*(() if required else (EngineError,))):
        engine = Engine(options.context or recipe.settings.context)
        if image := engine.find(name, options.arch):
            return Local(engine, image)
    return None


def upload(sources: Sources, repository: Reference, registries: Registries, layers: LayerCheck) -> Contents:
    """To the repository, under no tag of a release."""
    parts = [
        _pushed(part, repository, registries, layers) if isinstance(part, Local) else part for part in sources.parts
    ]
    return index.copy(registries, index.join(parts, repository), repository)


def foreseen(sources: Sources, repository: Reference) -> Contents | None:
    """What `upload` would give. An engine's image has no certain digest until it is pushed."""
    parts = [part for part in sources.parts if isinstance(part, Contents)]
    return index.join(parts, repository) if len(parts) == len(sources.parts) else None


def _pushed(local: Local, repository: Reference, registries: Registries, layers: LayerCheck) -> Contents:
    """An engine can push to a tag only, and may push other architectures that it keeps under the same name."""
    tag = repository.tagged(f"candidate-{local.image.identity.key[7:19]}")
    image = push(local.engine, local.image, tag, registries, layers)
    if not (contents := index.read(registries, repository.at(image.identity.index or image.manifest.digest))):
        raise ReleaseError(f"after the push, {tag} is gone", advice="Run this again.")
    return contents.only([image])


def reports(candidate: Candidate, target: str, options: ReleaseOptions, registries: Registries) -> list[Report]:
    """From this machine, and from each registry that is known to hold the image."""
    found = [report for report in store.reports(candidate.image.identity) if report.arch == candidate.image.arch]
    for copy in copies(candidate, options, registries):
        found += evidence.reports(registries, copy) + _under_an_index(copy, target, registries)
    return found


def copies(candidate: Candidate, options: ReleaseOptions, registries: Registries) -> list[RemoteImage]:
    """Other machines store their reports beside these."""
    if not isinstance(candidate.held, Local):
        return [candidate.held]
    image, found = candidate.held.image, {}
    destination = Reference.parse(options.repository).repository
    for reference in map(Reference.parse, image.digests + image.tags):  # Podman notes no digest of what it has pushed
        try:
            copy = _pushed_copy(reference, image.arch, registries) if image.may_be_in(reference) else None
        except RegistryError as error:
            if isinstance(error, DeniedError) and reference.repository == destination:
                continue  # it is read again after the upload
            if not error.status and (reference.repository == destination or not image.digest_in(reference)):
                continue  # a tag alone does not say that the image was ever there
            raise ReleaseError(
                f"refused: the engine knows this image as {reference}, where a failed report may be: {error.cause}",
                advice=f"{error.advice} If it is not there, or that registry is gone, `docker rmi` that name.".strip(),
            ) from None
        if copy and copy.identity.is_same(image.identity):
            found[copy.reference] = copy
    return list(found.values())


def origins(candidate: Candidate, found: Sequence[Report], registries: Registries) -> list[RemoteImage]:
    """The image in the other repositories of its registry that its reports name, where it may have failed since."""
    if isinstance(held := candidate.held, Local):
        return []
    named: set[Reference] = set()
    for report in found:
        with contextlib.suppress(UsageError):
            named.add(Reference.parse(report.reference).at(held.manifest.digest))
    images = []
    for there in sorted(named - {held.reference}):
        if there.registry == held.reference.registry and not there.is_own:
            with contextlib.suppress(DeniedError):  # a login for releases need not read the nightlies
                images.append(_pushed_copy(there, held.arch, registries))
    return list(filter(None, images))


def visible_reports(image: Image, name: str, registries: Registries) -> dict[Reference, list[Report]]:
    """Those beside each copy of an engine's image, as far as they can be read. No signature is checked."""
    copies = dict[Reference, RemoteImage]()
    for reference in dict.fromkeys(map(Reference.parse, (name, *image.digests, *image.tags))):
        with contextlib.suppress(ReleaseError):
            copy = registries.image(reference, image.arch) if image.may_be_in(reference) else None
            if copy and copy.identity.is_same(image.identity):
                copies[copy.reference] = copy
    found = {place: list[Report]() for place in copies}
    for place, copy in copies.items():
        with contextlib.suppress(ReleaseError):
            found[place] += evidence.reports(registries, copy)
        with contextlib.suppress(ReleaseError):
            found[place] += attestations.reports(
                list(attestations.claimed(registries, copy, attestations.REPORT)), copy
            )
    return found


def _pushed_copy(reference: Reference, arch: str, registries: Registries) -> RemoteImage | None:
    try:
        copy = registries.image(reference, arch)
    except DeniedError:
        # No list says which digests there are. The containerd store gives one for a name that was never pushed.
        if not reference.digest or artifacts.listed(registries, reference):
            raise
        return None
    if copy:
        artifacts.listed(registries, copy.reference)  # raises if what is beside it is withheld
    return copy


def _under_an_index(image: RemoteImage, target: str, registries: Registries) -> list[Report]:
    """This machine's reports that give only an engine's ID, where that is of an index which holds the image."""
    found = []
    for report in store.without_identity():
        if report.target == target and Reference.parse(report.reference).repository == image.reference.repository:
            with contextlib.suppress(ReleaseError):
                is_blob = registries.has_blob(image.reference, report.image)
                if is_blob and "rootfs" in json_object(registries.blob(image.reference, report.image)):
                    continue  # asked for a config as for a manifest, some registries answer 500
                held = registries.image(image.reference.at(report.image), report.arch)
                found += [report] if held and held.identity.is_same(image.identity) else []
    return found
