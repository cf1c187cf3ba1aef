"""Manifests, blobs and tags in registries. Whatever is read is checked against its digest."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

import requests

from imgkit.base.errors import ReleaseError
from imgkit.oci.identity import Identity
from imgkit.oci.manifest import OCI_INDEX, OCI_MANIFEST, Manifest, digest_of, json_object
from imgkit.oci.reference import Reference
from imgkit.oci.transport import Transport

_DOCKER = "application/vnd.docker.distribution.manifest"
_ACCEPT = {"Accept": f"{OCI_MANIFEST}, {OCI_INDEX}, {_DOCKER}.v2+json, {_DOCKER}.list.v2+json"}


@dataclass(frozen=True)
class RemoteImage:
    """`reference` names its manifest."""

    reference: Reference
    manifest: Manifest
    arch: str
    labels: dict[str, str]
    identity: Identity


class Registries:
    """With `brief`, a registry gets one short try. That is for what is only a warning."""

    def __init__(self, *, brief: bool = False) -> None:
        self._brief = brief
        self._transports: dict[str, Transport] = {}
        self._without_referrers: set[str] = set()

    def _ask(self, method: str, reference: Reference, path: str, **options: Any) -> requests.Response:
        if reference.registry not in self._transports:
            self._transports[reference.registry] = Transport(reference.registry, self._brief)
        response = self._transports[reference.registry].request(method, reference.path, path, **options)
        if (
            response.status_code == 404
            and method != "HEAD"
            and not path.startswith(("manifests/", "referrers/", "tags/"))
        ):
            raise ReleaseError(f"{reference.repository} has no {path.partition('?')[0]}")
        return response

    def manifest(self, reference: Reference) -> Manifest | None:
        response = self._ask("GET", reference, f"manifests/{reference.version}", headers=_ACCEPT)
        if not response.ok:
            return None
        found = Manifest(response.headers.get("Content-Type", OCI_MANIFEST).partition(";")[0], response.content)
        if reference.digest not in (None, found.digest):
            raise ReleaseError(f"{reference.registry} gave other bytes for {reference}")
        return found

    def digest(self, reference: Reference) -> str | None:
        """By HEAD, which no pull limit counts."""
        response = self._ask("HEAD", reference, f"manifests/{reference.version}", headers=_ACCEPT)
        return response.headers.get("Docker-Content-Digest") if response.ok else None

    def image(self, reference: Reference, arch: str) -> RemoteImage | None:
        """`arch` chooses among the images of an index. No layer is downloaded."""
        top = manifest = self.manifest(reference)
        if top and top.is_index:
            manifest = self.manifest(reference.at(top.images[arch])) if arch in top.images else None
        if not top or not manifest:
            return None
        return self.describe(reference, manifest, None if top is manifest else top.digest)

    def describe(self, reference: Reference, manifest: Manifest, index: str | None = None) -> RemoteImage:
        """The image that has this manifest, in the repository of `reference`."""
        if "config" not in manifest.fields:
            raise ReleaseError(f"{reference} is not an image in a format that imgkit reads")
        config_digest = manifest.fields["config"]["digest"]
        config = json_object(self.blob(reference, config_digest))
        labels = (config.get("config") or {}).get("Labels") or {}
        identity = Identity(config_digest, manifest.digest, index)
        return RemoteImage(reference.at(manifest.digest), manifest, config.get("architecture", ""), labels, identity)

    def blob(self, reference: Reference, digest: str) -> bytes:
        data = self._ask("GET", reference, f"blobs/{digest}").content
        if digest_of(data) != digest:
            raise ReleaseError(f"{reference.registry} gave other bytes for the blob {digest}")
        return data

    def chunks(self, reference: Reference, digest: str) -> Iterator[bytes]:
        """A blob as it arrives. The caller checks it against its digest."""
        with self._ask("GET", reference, f"blobs/{digest}", stream=True) as response:
            try:
                yield from response.iter_content(1 << 20)
            except requests.RequestException as error:
                raise self._transports[reference.registry].lost(error) from None

    def tags(self, reference: Reference) -> Iterator[str]:
        path: str | None = "tags/list"
        while path and (response := self._ask("GET", reference, path)).ok:
            yield from json_object(response.content).get("tags") or ()
            path = response.links.get("next", {}).get("url")

    def referrers(self, reference: Reference) -> list[dict[str, Any]] | None:
        """None for a registry without the referrers API."""
        found: list[dict[str, Any]] = []
        path: str | None = f"referrers/{reference.digest}"
        while path:
            if reference.registry in self._without_referrers or not (response := self._ask("GET", reference, path)).ok:
                self._without_referrers.add(reference.registry)
                return None
            found += json_object(response.content).get("manifests") or ()
            path = response.links.get("next", {}).get("url")
        return found

    def put_manifest(self, reference: Reference, manifest: Manifest) -> None:
        headers = {"Content-Type": manifest.media_type}
        if not self._ask("PUT", reference, f"manifests/{reference.version}", headers=headers, data=manifest.body).ok:
            raise ReleaseError(f"{reference.registry} has no repository {reference.path}", advice="Create it there.")

    def set_tag(self, reference: Reference, manifest: Manifest) -> None:
        """Point the tag at `manifest`, and ask the registry whether it does."""
        self.put_manifest(reference, manifest)
        found = self.manifest(reference)
        if not found or found.digest != manifest.digest:
            raise ReleaseError(
                f"{reference} should name {manifest.digest}, and names {found.digest if found else 'nothing'}"
            )

    def put_blob(self, reference: Reference, data: bytes) -> None:
        if location := self._start_upload(reference, digest_of(data)):
            self._finish_upload(reference, location, digest_of(data), data)

    def copy(self, source: Reference, manifest: Manifest, destination: Reference) -> None:
        """The manifest and its blobs, under its digest and no tag."""
        for digest in (each["digest"] for each in (manifest.fields["config"], *manifest.fields["layers"])):
            mount = {"mount": digest, "from": source.path} if source.registry == destination.registry else {}
            if location := self._start_upload(destination, digest, mount):
                # Through a file, since an upload may have to be sent again with a fresh token.
                with tempfile.TemporaryFile() as file:
                    file.writelines(self.chunks(source, digest))
                    self._finish_upload(destination, location, digest, file)
        self.put_manifest(destination.at(manifest.digest), manifest)

    def _start_upload(self, reference: Reference, digest: str, query: dict[str, str] | None = None) -> str | None:
        if self._ask("HEAD", reference, f"blobs/{digest}").ok:
            return None
        response = self._ask("POST", reference, "blobs/uploads/", params=query)
        return None if response.status_code == 201 else response.headers["Location"]

    def _finish_upload(self, reference: Reference, location: str, digest: str, data: bytes | IO[bytes]) -> None:
        headers = {"Content-Type": "application/octet-stream"}
        self._ask("PUT", reference, location, params={"digest": digest}, headers=headers, data=data)
