"""The record that a release leaves beside its image. Its JSON form is a stored format."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from imgkit.registry import artifacts, labels
from imgkit.registry.artifacts import Artifact
from imgkit.registry.client import Registries, RemoteImage
from imgkit.registry.index import Contents
from imgkit.registry.reference import Reference
from imgkit.release.evidence import RELEASE
from imgkit.util import serialization
from imgkit.util.errors import ReleaseError

FORMAT = 1
_VERSION, _ALSO = labels.OCI + "version", "imgkit.also"


@dataclass(frozen=True, kw_only=True)
class Record:
    """`verified` is when the report that the release rested on was made."""

    format: int = FORMAT
    target: str
    version: str
    checks_hash: str
    verified: str
    allowed_skipped: tuple[str, ...] = ()


def store(registries: Registries, image: RemoteImage | Contents, record: Record, also: Sequence[str]) -> None:
    annotations = {_VERSION: record.version, "imgkit.allow-skipped": str(bool(record.allowed_skipped)).lower()}
    annotations |= {_ALSO: " ".join(also)} if also else {}
    data = json.dumps(asdict(record)).encode()
    artifacts.attach(registries, image.reference, image.manifest, RELEASE, data, annotations)


def _version(artifact: Artifact) -> str:
    return artifact.annotations.get(_VERSION, "")


def versions(registries: Registries, image: Reference) -> dict[str, set[str]]:
    """What it was to be released as, each with its moving tags. The version's tag may have gone to another image."""
    return versions_in(artifacts.listed(registries, image, RELEASE))


def versions_in(beside: Sequence[Artifact]) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for artifact in (each for each in beside if each.kind == RELEASE):
        found.setdefault(_version(artifact), set()).update(artifact.annotations.get(_ALSO, "").split())
    return found


def latest(registries: Registries, beside: Sequence[Artifact], version: str) -> Record | None:
    """A version that was released again after a new verification has several."""
    own = [_read(registries, each) for each in beside if each.kind == RELEASE and _version(each) == version]
    return max(own, key=lambda record: record.verified, default=None)


def _read(registries: Registries, artifact: Artifact) -> Record:
    try:
        data = json.loads(artifacts.read(registries, artifact))
        if not isinstance(data, dict) or data.get("format") != FORMAT:
            raise ValueError(f"not a release record of format {FORMAT}")
        return serialization.restore(Record, data)
    except (ValueError, LookupError) as error:
        raise ReleaseError(f"the release record {artifact.reference} cannot be read: {error}") from None
