"""Manifests, blobs and tags in registries. Whatever is read is checked against its digest."""

import contextlib
import copy
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO, Any, TypeVar
from urllib.parse import urlsplit

import requests

from imgkit.registry import errors
from imgkit.registry.download import Download
from imgkit.registry.errors import DeniedError, HiddenError, RegistryError
from imgkit.registry.identity import Identity
from imgkit.registry.manifest import (
    DOCKER_INDEX,
    DOCKER_MANIFEST,
    EMPTY,
    OCI_INDEX,
    OCI_MANIFEST,
    Manifest,
    digest_of,
    json_object,
)
from imgkit.registry.reference import HUB, Reference
from imgkit.registry.tls import EngineSettings
from imgkit.registry.transport import Transport
from imgkit.util.errors import ReleaseError
from imgkit.util.files import fill, unnamed
from imgkit.util.progress import Progress

_T = TypeVar("_T")
_Content = Callable[[], bytes | IO[bytes]]
_PAGE = 1000  # the most that Amazon's registry takes
_NO_SUCH_API = (400, 401, 403, 405, 406, 501)
_ACCEPT = {"Accept": f"{OCI_MANIFEST}, {OCI_INDEX}, {DOCKER_MANIFEST}, {DOCKER_INDEX}"}


@dataclass(frozen=True)
class RemoteImage:
    """`reference` names its manifest. `diff_ids` are what its config says that its layers unpack to."""

    reference: Reference
    manifest: Manifest
    arch: str
    labels: dict[str, str]
    identity: Identity
    diff_ids: tuple[str, ...]


class Registries:
    """With `brief`, a registry gets one short try. That is for what is only a warning."""

    def __init__(
        self,
        settings: Callable[[], EngineSettings] = EngineSettings,
        progress: Progress | None = None,
        *,
        brief: bool = False,
    ) -> None:
        self.progress = progress or Progress()
        self._settings = functools.cache(settings)
        self._brief, self._mirrored = brief, False
        self._transports: dict[str, Transport] = {}
        self._manifests: dict[Reference, Manifest] = {}
        self._dead_mirrors: set[str] = set()
        # What each registry has shown, by taking a manifest that has a subject or by listing some.
        self._has_referrers: dict[str, bool] = {}

    def pulling(self) -> "Registries":
        """Reads as a pull does: Docker Hub's images come from the engine's mirrors first, which may be behind."""
        view = copy.copy(self)
        view._mirrored = True
        return view

    def _transport(self, registry: str, mirror: str = "") -> Transport:
        return self._transports.setdefault(mirror or registry, Transport(registry, self._settings, self._brief, mirror))

    def _patiently(self, action: Callable[[], _T]) -> _T:
        return action() if self._brief else errors.patiently(action, self.progress)

    def _ask(self, method: str, reference: Reference, path: str, **options: Any) -> requests.Response:
        return self._patiently(lambda: self._ask_once(method, reference, path, **options))

    def _ask_once(self, method: str, reference: Reference, path: str, **options: Any) -> requests.Response:
        """Only a read may get a 404, and not that of a blob."""
        is_pull = self._mirrored and reference.registry == HUB and path.startswith(("manifests/", "blobs/sha256"))
        for mirror in self._settings().mirrors if is_pull and method != "PUT" else ():
            if mirror not in self._dead_mirrors:
                transport = self._transport(urlsplit(mirror).netloc, mirror)
                try:
                    if (response := transport.request(method, reference.path, path, **options)).ok:
                        return response
                except RegistryError as error:
                    self.progress.note(f"the mirror {error.cause}" if error.status else error.cause)
                    self._dead_mirrors.update(() if error.status else (mirror,))
        transport = self._transport(reference.registry)
        response = transport.request(method, reference.path, path, **options)
        if not response.ok and (method not in ("GET", "HEAD") or (method == "GET" and path.startswith("blobs/"))):
            lacks = f"{reference.repository} has no {path}" if method == "GET" else ""
            cause = "; ".join(filter(None, (lacks, transport.refusal(reference.path, response).cause)))
            raise RegistryError(cause, status=404, advice="" if lacks else "If the repository is new, create it there.")
        return response

    def _look_up(self, method: str, reference: Reference) -> requests.Response | None:
        """Some registries deny a tag that does not exist. That is believed only if their list of tags agrees."""
        try:
            response = self._ask(method, reference, f"manifests/{reference.version}", headers=_ACCEPT)
        except DeniedError:
            if reference.digest or self._mirrored or reference.version in self.tags(reference, vouched=True):
                raise
            return None
        except RegistryError as error:
            # Such a tag is not taken for absent, since it may have named a version or listed a failure.
            if error.status == 500 and not reference.digest and not error.advice:
                error.advice = errors.cut_short_advice(reference)
            raise
        return response if response.ok else None

    def manifest(self, reference: Reference) -> Manifest | None:
        """One that is named by its digest is fetched once, since each GET may count against a pull limit."""
        if known := self._manifests.get(reference._replace(tag=None)):
            return known
        if not (response := self._look_up("GET", reference)):
            return None
        found = Manifest(response.headers.get("Content-Type", OCI_MANIFEST).partition(";")[0], response.content)
        if reference.digest not in (None, found.digest):
            raise ReleaseError(f"{reference.registry} gave other bytes for {reference}")
        self._manifests[reference.at(found.digest)] = found
        return found

    def digest(self, reference: Reference) -> str | None:
        """By HEAD, which no pull limit counts."""
        if not (response := self._look_up("HEAD", reference)):
            return None
        if (told := response.headers.get("Docker-Content-Digest", "")).startswith("sha256:"):
            return told
        return found.digest if (found := self.manifest(reference)) else None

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
        arch, diff_ids = config.get("architecture", ""), tuple((config.get("rootfs") or {}).get("diff_ids") or ())
        return RemoteImage(reference.at(manifest.digest), manifest, arch, labels, identity, diff_ids)

    def has_blob(self, reference: Reference, digest: str) -> bool:
        """A denial is a no, since some registries deny what they lack."""
        with contextlib.suppress(DeniedError):
            return self._ask("HEAD", reference, f"blobs/{digest}").ok
        return False

    def blob(self, reference: Reference, digest: str) -> bytes:
        data = self._ask("GET", reference, f"blobs/{digest}").content
        if digest_of(data) != digest:
            raise ReleaseError(f"{reference.registry} gave other bytes for the blob {digest}")
        return data

    def chunks(self, reference: Reference, digest: str, size: int | None = None) -> Iterator[bytes]:
        """A blob as it arrives. The caller checks it against its digest. Each chunk has its own tries."""

        def get(headers: dict[str, str]) -> requests.Response:
            return self._ask_once("GET", reference, f"blobs/{digest}", stream=True, headers=headers)

        with contextlib.closing(Download(get, f"{digest[:19]} from {reference.registry}", size)) as download:
            yield from iter(lambda: self._patiently(download.read), b"")

    def tags(self, reference: Reference, *, vouched: bool = False) -> list[str]:
        """All of them. With `vouched`, a 404 means none only if the registry says that the repository is unknown."""
        found: dict[str, None] = {}
        path: str | None = f"tags/list?n={_PAGE}"
        while path:
            try:
                response = self._ask("GET", reference, path)
                if not response.ok and (found or (vouched and "NAME_UNKNOWN" not in response.text)):
                    raise DeniedError(f"{reference.registry} does not list the tags of {reference.path}", status=404)
            except DeniedError as error:
                if not self._patiently(lambda: self._transport(reference.registry).admits(reference.path)):
                    raise
                advice = "Check the name, and that your login may read the repository and list its tags."
                raise HiddenError(error.cause, status=error.status, advice=advice) from None
            page = (json_object(response.content).get("tags") or []) if response.ok else []
            is_new = any(tag not in found for tag in page)
            found.update(dict.fromkeys(page))
            # The link to the next page is optional.
            after = f"tags/list?n={_PAGE}&last={page[-1]}" if len(page) == _PAGE and is_new else None
            path = response.links.get("next", {}).get("url", after) if is_new or not page else None
        return list(found)

    def referrers(self, reference: Reference) -> list[dict[str, Any]] | None:
        """None for a registry without the referrers API, which says so in many ways besides 404."""
        found: list[dict[str, Any]] = []
        path: str | None = f"referrers/{reference.digest}"
        while path:
            try:
                response = self._ask("GET", reference, path, headers={"Accept": OCI_INDEX})
            except RegistryError as error:
                has_api = self._has_referrers.get(reference.registry)
                if has_api or error.status not in _NO_SUCH_API:
                    raise
                if has_api is None and isinstance(error, DeniedError) and error.is_about_login:
                    advice = (
                        "Evidence that it keeps may be out of sight. `imgkit verify --attach` shows if it keeps any."
                    )
                    raise HiddenError(error.cause, status=error.status, advice=advice) from None
                return None
            if not response.ok and found:
                raise ReleaseError(f"{reference.registry} broke off its list of what is stored beside {reference}")
            if not response.ok or "html" in response.headers.get("Content-Type", ""):
                return None
            found += json_object(response.content).get("manifests") or ()
            if found:
                self._has_referrers[reference.registry] = True
            path = response.links.get("next", {}).get("url")
        return found

    def put_manifest(self, reference: Reference, manifest: Manifest) -> bool:
        """Whether the registry says that it will list the manifest among the referrers of its subject."""
        is_listed = "OCI-Subject" in self._patiently(lambda: self._put_once(reference, manifest)).headers
        if "subject" in manifest.fields:
            self._has_referrers[reference.registry] = is_listed or self._has_referrers.get(reference.registry, False)
        return is_listed

    def _put_once(self, reference: Reference, manifest: Manifest) -> requests.Response:
        headers = {"Content-Type": manifest.media_type}
        return self._ask_once("PUT", reference, f"manifests/{reference.version}", headers=headers, data=manifest.body)

    def swap_tag(self, reference: Reference, old: str | None, manifest: Manifest) -> bool:
        """Points the tag at `manifest`, unless it has ceased to name `old`. Says whether it wrote.

        No registry does that in one step. The look comes right before each try, so that no wait lies between them.
        """

        def swap() -> bool:
            if self.digest(reference) != old:
                return False
            self._put_once(reference, manifest)
            return True

        try:
            return self._patiently(swap)
        except RegistryError as error:
            if not old or not error.is_refusal:
                raise
            advice = f"If its tags are immutable, make an exception for '{reference.tag}'."
            raise RegistryError(f"cannot move {reference}: {error.cause}", status=error.status, advice=advice) from None

    def set_tag(self, reference: Reference, manifest: Manifest) -> None:
        """Point the tag at `manifest`, and ask the registry whether it does."""
        if (found := self.digest(reference)) != manifest.digest:
            self.swap_tag(reference, found, manifest)
            found = self.digest(reference)
        if found != manifest.digest:
            raise ReleaseError(f"{reference} should name {manifest.digest}, and names {found or 'nothing'}")

    def refuse_unwritable(self, reference: Reference) -> None:
        """Raises what the registry says to an upload, of the two bytes that its artifacts need anyway."""
        self._patiently(lambda: self._send_blob(reference, digest_of(EMPTY), lambda: EMPTY))

    def put_blob(self, reference: Reference, data: bytes) -> None:
        self._upload(reference, digest_of(data), lambda: data)

    def put_layer(self, reference: Reference, digest: str, content: _Content, source: Reference | None) -> None:
        """`content` is not asked for if the registry can take the blob from the repository `source`."""
        is_near = source and source.registry == reference.registry
        self._upload(
            reference, digest, content, **({"mount": digest, "from": source.path} if source and is_near else {})
        )

    def copy(self, source: Reference, manifest: Manifest, destination: Reference) -> None:
        """The manifest and its blobs, under its digest and no tag."""
        for digest in (each["digest"] for each in (manifest.fields["config"], *manifest.fields["layers"])):
            # Through a file, since an upload may have to be sent again.
            with unnamed() as file:
                download = functools.cache(functools.partial(self._download, source, digest, file))
                self.put_layer(destination, digest, download, source)
        self.put_manifest(destination.at(manifest.digest), manifest)

    def _download(self, reference: Reference, digest: str, file: IO[bytes]) -> IO[bytes]:
        return fill(file, self.chunks(reference, digest))

    def _upload(self, reference: Reference, digest: str, content: _Content, **mount: str) -> None:
        def upload() -> None:
            """From the start, since a registry may forget an upload that has failed."""
            try:
                if self.has_blob(reference, digest):
                    return
            except RegistryError as error:
                if error.status != 500:  # which is all that it says of a blob that a full disk has cut short
                    raise
            self._send_blob(reference, digest, content, **mount)

        self._patiently(upload)

    def _send_blob(self, reference: Reference, digest: str, content: _Content, **mount: str) -> None:
        started = self._ask_once("POST", reference, "blobs/uploads/", params=mount)
        if started.status_code == 201:
            return
        if not (location := started.headers.get("Location")):
            raise RegistryError(
                f"{reference.registry} accepted an upload to {reference.path}, and gave no Location to send it to",
                status=started.status_code,
                advice="A proxy in front of the registry may be dropping that header.",
                tries=2,
            )
        headers = {"Content-Type": "application/octet-stream"}
        self._ask_once("PUT", reference, location, params={"digest": digest}, headers=headers, data=content())
