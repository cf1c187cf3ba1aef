"""Small documents that are kept beside an image, in whichever way its registry allows.

A registry with the referrers API lists them itself. Elsewhere an index under the tag sha256-DIGEST lists them. Where
that tag cannot be rewritten, or another writer might undo the rewrite, an artifact also gets a tag of its own,
sha256-DIGEST.ID. Such tags are looked for only where the index exists.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from imgkit.base.errors import ReleaseError
from imgkit.oci.manifest import EMPTY, OCI_INDEX, OCI_MANIFEST, Manifest, digest_of
from imgkit.oci.reference import Reference
from imgkit.oci.refusals import HiddenError, RegistryError
from imgkit.oci.registry import Registries

_EMPTY_CONFIG = "application/vnd.oci.empty.v1+json"
_IMAGE_CONFIG = "application/vnd.oci.image.config.v1+json"
_ATTEMPTS = 5


@dataclass(frozen=True)
class Artifact:
    reference: Reference
    kind: str
    annotations: Mapping[str, str]


def put(
    registries: Registries, repository: Reference, kind: str, data: bytes, **fields: object
) -> tuple[Manifest, bool]:
    """Under its digest. Also says whether the registry promises to list it among the referrers of its subject."""
    registries.put_blob(repository, data)

    def with_config(media_type: str, config: bytes) -> tuple[Manifest, bool]:
        parts = {"config": _descriptor(media_type, config), "layers": [_descriptor(kind, data)]}
        artifact = Manifest.of(OCI_MANIFEST, artifactType=kind, **parts, **fields)
        registries.put_blob(repository, config)
        return artifact, registries.put_manifest(repository.at(artifact.digest), artifact)

    try:
        return with_config(_EMPTY_CONFIG, EMPTY)
    except RegistryError as error:
        if not error.is_refusal:
            raise
    # Alibaba's registry, for one, takes only what has the config of an image.
    config = {"architecture": "unknown", "os": "unknown", "rootfs": {"type": "layers", "diff_ids": [digest_of(data)]}}
    return with_config(_IMAGE_CONFIG, json.dumps(config).encode())


def attach(
    registries: Registries,
    repository: Reference,
    subject: Manifest,
    kind: str,
    data: bytes,
    annotations: Mapping[str, str],
    *,
    raced: bool = False,
    vital: bool = False,
) -> bool:
    """Says whether other tools will find it too.

    If `raced`, no other writer can undo it. If `vital`, it is also found when the referrers API stops answering.
    """
    beside = repository.at(subject.digest)
    artifact, promised = put(registries, beside, kind, data, subject=subject.descriptor, annotations=annotations)
    if not vital and (entries := registries.referrers(beside)) is not None:  # noqa: SIM102
        # Some answer with an empty list, whatever they are given.
        if promised or any(entry.get("digest") == artifact.digest for entry in entries):
            return True
    own_tag = beside.tagged(f"{_index_tag(beside).tag}.{artifact.digest[7:19]}")
    try:
        is_listed = _add_to_index(registries, beside, artifact)
    except HiddenError:  # a repository may stay hidden until it has a tag
        registries.put_manifest(own_tag, artifact)
        is_listed = _add_to_index(registries, beside, artifact)
    if raced or vital or not is_listed:
        registries.set_tag(own_tag, artifact)
    return is_listed


def listed(
    registries: Registries, subject: Reference, kind: str | None = None, tags: Sequence[str] | None = None
) -> list[Artifact]:
    """From every place, since a registry may have gained the referrers API. `tags` saves listing them again."""
    index_tag = _index_tag(subject)
    indexed = _indexed(registries, subject) if tags is None or index_tag.tag in tags else None
    try:
        entries = registries.referrers(subject) or []
    except HiddenError:
        if indexed is None:
            raise
        entries = []
    by_digest = {entry.get("digest", ""): entry for entry in (*entries, *(indexed or ()))}
    found = [_described(registries, subject.at(digest), entry) for digest, entry in by_digest.items()]
    if indexed is not None:
        known, prefix = {digest[7:19] for digest in by_digest}, f"{index_tag.tag}."
        for tag in registries.tags(subject) if tags is None else tags:
            if tag.startswith(prefix) and re.fullmatch("[0-9a-f]{12}", own := tag.removeprefix(prefix)):  # noqa: SIM102
                if own not in known:
                    found.append(_described(registries, subject.tagged(tag), {}))
    return [each for each in found if each and kind in (None, each.kind)]


def read(registries: Registries, artifact: Artifact) -> bytes:
    """Raises LookupError for one that holds nothing."""
    manifest = registries.manifest(artifact.reference)
    if not manifest:
        raise ReleaseError(f"{artifact.reference} is listed as evidence, and is gone")
    return registries.blob(artifact.reference, manifest.fields["layers"][0]["digest"])


def subject_of(registries: Registries, artifact: Artifact) -> str | None:
    manifest = registries.manifest(artifact.reference)
    return manifest.fields.get("subject", {}).get("digest") if manifest else None


def _described(registries: Registries, reference: Reference, entry: Mapping[str, Any]) -> Artifact | None:
    """Harbor, for one, lists an artifact under the type of its config. Its own manifest knows better."""
    kind = entry.get("artifactType") or _EMPTY_CONFIG
    if kind not in (_EMPTY_CONFIG, _IMAGE_CONFIG) and entry.get("annotations"):
        return Artifact(reference, kind, entry["annotations"])
    if not (manifest := registries.manifest(reference)):
        return Artifact(reference, kind, {}) if entry else None
    fields = manifest.fields
    return Artifact(reference.at(manifest.digest), fields.get("artifactType") or kind, fields.get("annotations") or {})


def _descriptor(media_type: str, data: bytes) -> dict[str, Any]:
    return {"mediaType": media_type, "digest": digest_of(data), "size": len(data)}


def _index_tag(subject: Reference) -> Reference:
    return subject.tagged(subject.version.replace(":", "-"))


def _indexed(registries: Registries, subject: Reference) -> list[dict[str, Any]] | None:
    if not (index := registries.manifest(_index_tag(subject))):
        return None
    # GitLab reads the tag as a digest, and gives the subject itself.
    return [] if index.digest == subject.digest else list(index.fields.get("manifests") or ())


def _add_to_index(registries: Registries, subject: Reference, artifact: Manifest) -> bool:
    """False if the index exists and cannot be changed."""
    entry = artifact.descriptor | {name: artifact.fields[name] for name in ("artifactType", "annotations")}
    refusal: ReleaseError = ReleaseError(f"{_index_tag(subject)} does not keep what is written to it")
    for attempt in range(_ATTEMPTS + 1):
        entries = _indexed(registries, subject)
        if any(each.get("digest") == artifact.digest for each in entries or ()):
            return True
        if isinstance(refusal, RegistryError) or attempt == _ATTEMPTS:
            break
        try:
            registries.put_manifest(_index_tag(subject), Manifest.of(OCI_INDEX, manifests=[*(entries or ()), entry]))
        except RegistryError as error:
            if not error.is_refusal:
                raise
            refusal = error
    if entries is None:
        raise refusal
    return False
