"""Small documents that are kept beside an image, in whichever way its registry allows.

A registry with the referrers API lists them itself. Elsewhere each has a tag of its own, sha256-DIGEST.ID, which no
other writer touches. Other tools look only at the index under the tag sha256-DIGEST. Every writer rewrites that one, so
it is a copy: whoever writes it reads the tags again afterwards, and puts back what a concurrent write has dropped.
"""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from imgkit.registry.client import Registries
from imgkit.registry.errors import HiddenError, RegistryError
from imgkit.registry.manifest import EMPTY, OCI_INDEX, OCI_MANIFEST, Manifest, digest_of
from imgkit.registry.reference import Reference
from imgkit.util.errors import ReleaseError

_EMPTY_CONFIG = "application/vnd.oci.empty.v1+json"
_IMAGE_CONFIG = "application/vnd.oci.image.config.v1+json"
_ANCHOR = "application/vnd.imgkit.version.v1+json"
_WRITES = 20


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
    vital: bool = False,
) -> bool:
    """Says whether other tools will find it too. If `vital`, it is found when the referrers API stops answering."""
    beside = repository.at(subject.digest)
    artifact, promised = put(registries, beside, kind, data, subject=subject.descriptor, annotations=annotations)
    if not vital and (entries := registries.referrers(beside)) is not None:  # noqa: SIM102
        # Some answer with an empty list, whatever they are given.
        if promised or any(entry.get("digest") == artifact.digest for entry in entries):
            return True
    _tag(registries, beside.tagged(f"{_index_tag(beside).tag}.{artifact.digest[7:19]}"), artifact)
    return _complete_index(registries, beside, artifact)


def anchor(registries: Registries, tag: Reference) -> Manifest:
    """An artifact that everybody computes alike from a tag's name, so that others can be kept beside that name."""
    return put(registries, tag, _ANCHOR, EMPTY, annotations={"imgkit.claim.for": tag.version})[0]


def listed(
    registries: Registries, subject: Reference, kind: str | None = None, tags: Sequence[str] | None = None
) -> list[Artifact]:
    """From every place, since a registry may have gained the referrers API. `tags` saves listing them again."""
    indexed = _indexed(registries, subject) if tags is None or _index_tag(subject).tag in tags else None
    try:
        entries = registries.referrers(subject)
    except HiddenError:
        if indexed is None:
            raise
        entries = []
    by_digest = {entry.get("digest", ""): entry for entry in (*(entries or ()), *(indexed or ()))}
    found = [_described(registries, subject.at(digest), entry) for digest, entry in by_digest.items()]
    if indexed is not None or entries is None:
        unlisted = _tagged(subject, registries.tags(subject) if tags is None else tags, by_digest)
        found += [_described(registries, tag, {}) for tag in unlisted]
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


def _tagged(subject: Reference, tags: Iterable[str], known: Iterable[str]) -> list[Reference]:
    """The tags of the subject's artifacts, but for those of the `known` digests."""
    own, ids = re.compile(rf"{_index_tag(subject).tag}\.([0-9a-f]{{12}})"), {digest[7:19] for digest in known}
    return [subject.tagged(found.string) for found in map(own.fullmatch, tags) if found and found[1] not in ids]


def _tag(registries: Registries, tag: Reference, artifact: Manifest) -> None:
    try:
        registries.set_tag(tag, artifact)
    except HiddenError:  # a repository may stay hidden until it has a tag
        registries.put_manifest(tag, artifact)
    except RegistryError as error:
        # Where tags are immutable, another writer of the same bytes may have come first.
        if not error.is_refusal or registries.digest(tag) != artifact.digest:
            raise


def _complete_index(registries: Registries, subject: Reference, artifact: Manifest) -> bool:
    """Until it lists every tagged artifact. The last writer looks last, so that is how it ends.

    Says whether it lists `artifact`, which an immutable index may not.
    """
    wanted, refusal = {artifact.digest: _entry(artifact)}, None
    for _ in range(_WRITES):
        tags = registries.tags(subject)
        indexed = _indexed(registries, subject)
        entries = {each.get("digest", ""): each for each in indexed or ()}
        if refusal and indexed is None:
            raise refusal
        if refusal:
            return artifact.digest in entries
        wanted = entries | wanted
        for manifest in filter(None, map(registries.manifest, _tagged(subject, tags, wanted))):
            wanted[manifest.digest] = _entry(manifest)
        if wanted.keys() == entries.keys():
            return True
        try:
            registries.put_manifest(_index_tag(subject), Manifest.of(OCI_INDEX, manifests=list(wanted.values())))
        except RegistryError as error:
            if not error.is_refusal:
                raise
            refusal = error
    raise ReleaseError(f"{_index_tag(subject)} does not keep what is written to it")


def _entry(artifact: Manifest) -> dict[str, Any]:
    fields = artifact.fields
    return artifact.descriptor | {name: fields[name] for name in ("artifactType", "annotations") if name in fields}
