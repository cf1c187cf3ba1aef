"""All that one name holds in a registry: an image, or an index of images and their attestations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from imgkit.registry.client import Registries, RemoteImage
from imgkit.registry.manifest import DOCKER_INDEX, DOCKER_MANIFEST, OCI_INDEX, Manifest
from imgkit.registry.reference import Reference
from imgkit.util.errors import ReleaseError

_ATTESTS = "vnd.docker.reference.digest"


@dataclass(frozen=True)
class Member:
    """`entry` is what an index says of it. `image` is None for what nothing can run, such as an attestation."""

    reference: Reference
    manifest: Manifest
    entry: dict[str, Any]
    image: RemoteImage | None

    @classmethod
    def alone(cls, image: RemoteImage) -> "Member":
        platform = {"architecture": image.arch, "os": "linux"}
        return cls(image.reference, image.manifest, image.manifest.descriptor | {"platform": platform}, image)


@dataclass(frozen=True)
class Contents:
    """`manifest` is the index, or else the one image's. `reference` names it by its digest."""

    reference: Reference
    manifest: Manifest
    members: tuple[Member, ...]

    @property
    def images(self) -> list[RemoteImage]:
        return [member.image for member in self.members if member.image]

    def only(self, images: Sequence[RemoteImage]) -> "Contents":
        """With these of its images, and what attests them."""
        wanted = {image.manifest.digest for image in images}
        if wanted == {image.manifest.digest for image in self.images}:
            return self
        kept = [
            member
            for member in self.members
            if (member.manifest.digest if member.image else member.entry.get("annotations", {}).get(_ATTESTS)) in wanted
        ]
        return _over(kept, self.reference)


def read(registries: Registries, reference: Reference) -> Contents | None:
    if not (top := registries.manifest(reference)):
        return None
    reference = reference.at(top.digest)
    if not top.is_index:
        return Contents(reference, top, (Member.alone(registries.describe(reference, top)),))
    return Contents(reference, top, tuple(_member(registries, reference, entry) for entry in top.fields["manifests"]))


def _member(registries: Registries, index: Reference, entry: dict[str, Any]) -> Member:
    reference = index.at(entry.get("digest", ""))
    if not reference.digest or not (manifest := registries.manifest(reference)):
        raise ReleaseError(f"the index {index} lists {reference.digest or 'an image'}, which the registry lacks")
    if manifest.is_index:
        raise ReleaseError(f"the index {index} holds another index", advice=f"Name that one: {reference}")
    # What the index calls it proves nothing: an engine runs whatever has a file system, or is listed for its system.
    if not manifest.has_files and entry.get("platform", {}).get("os", "unknown") == "unknown":
        return Member(reference, manifest, entry, None)
    return Member(reference, manifest, entry, registries.describe(reference, manifest, index.digest))


def refuse_mislabelled(contents: Contents) -> None:
    """An engine goes by the index alone, so it would take such an image for a host that cannot run it."""
    for member in contents.members:
        platform = member.entry.get("platform", {})
        listed = f"{platform.get('os')}/{platform.get('architecture')}" if platform else "any system"
        if member.image and listed != f"linux/{member.image.arch}" and (platform or len(contents.images) > 1):
            raise ReleaseError(
                f"refused: {contents.reference} lists an image for {member.image.arch} as one for {listed}",
                advice="Name each image by its own digest, with one --image for each.",
            )


def join(parts: Sequence[Contents], repository: Reference) -> Contents:
    """One part stays as it is. Several give the same index in whichever order they come."""
    if len(parts) == 1:
        return parts[0]
    members = [member for part in sorted(parts, key=lambda part: part.images[0].arch) for member in part.members]
    return _over(members, repository)


def _over(members: Sequence[Member], repository: Reference) -> Contents:
    top = members[0].manifest
    if len(members) > 1:
        # A registry that takes only Docker's formats then takes the index too.
        kind = DOCKER_INDEX if all(each.manifest.media_type == DOCKER_MANIFEST for each in members) else OCI_INDEX
        entries = [(Member.alone(each.image).entry if each.image else {}) | each.entry for each in members]
        top = Manifest.of(kind, manifests=entries)
    return Contents(repository.at(top.digest), top, tuple(members))


def copy(registries: Registries, contents: Contents, repository: Reference) -> Contents:
    """Under its digests and no tag. The index goes last, so that it never lists what is not there."""
    members = []
    for member in contents.members:
        registries.copy(member.reference, member.manifest, repository)
        there = repository.at(member.manifest.digest)
        members.append(replace(member, reference=there, image=member.image and replace(member.image, reference=there)))
    if contents.manifest.is_index:
        registries.put_manifest(repository.at(contents.manifest.digest), contents.manifest)
    return Contents(repository.at(contents.manifest.digest), contents.manifest, tuple(members))
