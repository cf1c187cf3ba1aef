"""Manifests and indexes, as the bytes that their digests are of."""

import functools
import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from imgkit.util.errors import ReleaseError

EMPTY = b"{}"
OCI_MANIFEST = "application/vnd.oci.image.manifest.v1+json"
OCI_INDEX = "application/vnd.oci.image.index.v1+json"
DOCKER_MANIFEST = "application/vnd.docker.distribution.manifest.v2+json"
DOCKER_INDEX = "application/vnd.docker.distribution.manifest.list.v2+json"
GZIP = "application/vnd.docker.image.rootfs.diff.tar.gzip"
_OCI_LAYER = "application/vnd.oci.image.layer.v1.tar"


class Descriptor(NamedTuple):
    """A layer's blob."""

    media_type: str
    digest: str
    size: int

    @property
    def is_compressed(self) -> bool:
        return self.media_type.endswith(("gzip", "zstd"))


def digest_of(data: bytes) -> str:
    return "sha256:" + hashlib.sha256(data).hexdigest()


@dataclass(frozen=True)
class Manifest:
    media_type: str
    body: bytes

    @classmethod
    def of(cls, media_type: str, **fields: object) -> "Manifest":
        return cls(media_type, json.dumps({"schemaVersion": 2, "mediaType": media_type, **fields}).encode())

    @classmethod
    def of_image(cls, config: bytes, layers: Sequence[Descriptor]) -> "Manifest":
        """In Docker's format where that has a name for each layer, since Podman ignores an OCI image's HEALTHCHECK."""
        is_dockers = all(each.media_type.endswith("gzip") for each in layers)
        kind = f"application/vnd.{'docker.container.image' if is_dockers else 'oci.image.config'}.v1+json"
        listed = [
            {
                "mediaType": GZIP if is_dockers else _OCI_LAYER + f"+{each.media_type[-4:]}" * each.is_compressed,
                "digest": each.digest,
                "size": each.size,
            }
            for each in layers
        ]
        described = {"mediaType": kind, "digest": digest_of(config), "size": len(config)}
        return cls.of(DOCKER_MANIFEST if is_dockers else OCI_MANIFEST, config=described, layers=listed)

    @property
    def digest(self) -> str:
        return digest_of(self.body)

    @property
    def descriptor(self) -> dict[str, Any]:
        return {"mediaType": self.media_type, "digest": self.digest, "size": len(self.body)}

    @functools.cached_property
    def fields(self) -> dict[str, Any]:
        return json_object(self.body)

    @property
    def is_index(self) -> bool:
        return "manifests" in self.fields

    @property
    def layers(self) -> tuple[str, ...]:
        """The digests of their blobs."""
        return tuple(layer["digest"] for layer in self.fields.get("layers") or ())

    @property
    def media_types(self) -> dict[str, str]:
        """Of its layers, by their digests."""
        return {layer["digest"]: str(layer.get("mediaType", "")) for layer in self.fields.get("layers") or ()}

    @property
    def has_files(self) -> bool:
        """Whether an engine could unpack any of its layers."""
        kinds = (layer.get("mediaType", "") for layer in self.fields.get("layers", ()))
        return any(not kind.endswith("json") for kind in kinds)

    @property
    def images(self) -> dict[str, str]:
        """For an index, the digest of each architecture's Linux image."""
        listed = [(each.get("platform", {}), each["digest"]) for each in reversed(self.fields.get("manifests", []))]
        return {platform["architecture"]: digest for platform, digest in listed if platform.get("os") == "linux"}


def json_object(data: bytes) -> dict[str, Any]:
    try:
        return dict(json.loads(data))
    except (ValueError, TypeError):
        raise ReleaseError(f"a registry gave something other than a JSON object: {data[:60]!r}") from None
