"""Whether the layers that a manifest lists are those of the image that was verified.

A report names an image by its config, whose `diff_ids` are the digests of the unpacked layers. A manifest can pair that
config with any blobs, and an engine that has the config's layers already does not look at them. So each blob is
unpacked and hashed once, and the report that is stored beside the manifest lists the blobs for whoever comes next.
"""

import contextlib
import functools
import hashlib
from collections.abc import Iterable
from dataclasses import replace

from imgkit.engine.client import Engine
from imgkit.image.entries import DamagedError
from imgkit.registry.client import Registries, RemoteImage
from imgkit.util.errors import EngineError, ReleaseError
from imgkit.util.text import size_text
from imgkit.verify.report import Report

_ANNOUNCED_BYTES = 100_000_000


class LayerCheck:
    """A blob that the engine of `context` has is read there, and not downloaded."""

    def __init__(self, registries: Registries, context: str | None) -> None:
        self._registries, self._context = registries, context
        # The config's digest, a layer's position, and a blob that unpacks to that layer.
        self._proven: set[tuple[str | None, int, str]] = set()

    def learn(self, reports: Iterable[Report]) -> None:
        """Give only reports that count."""
        for report in reports:
            self._proven.update((report.subject.config, *each) for each in enumerate(report.layers))

    def accept(self, image: RemoteImage) -> None:
        self._proven.update((image.identity.config, *each) for each in enumerate(image.manifest.layers))

    def mismatch(self, image: RemoteImage) -> str:
        """How its layers differ from those that its config names. Empty if they do not."""
        listed = image.manifest.fields.get("layers") or ()
        if len(listed) != len(image.diff_ids):
            return f"it has {len(listed)} layers, and its config names {len(image.diff_ids)}"
        for number, (layer, diff_id) in enumerate(zip(listed, image.diff_ids, strict=True)):
            digest = layer["digest"]
            if digest == diff_id or (image.identity.config, number, digest) in self._proven:
                continue
            try:
                if (found := self._diff_id(image, digest, layer.get("size", 0))) != diff_id:
                    return f"its layer {number + 1} unpacks to {found[:19]}, and its config names {diff_id[:19]}"
            except DamagedError as error:
                return f"its layer {number + 1} is damaged: {error}"
        self.accept(image)
        return ""

    def confirm(self, image: RemoteImage) -> None:
        if mismatch := self.mismatch(image):
            raise ReleaseError(
                f"refused: {image.reference} is not the image that was verified: {mismatch}",
                advice="A layer was replaced after the build. Push the image again from where it was built.",
            )

    def bind(self, report: Report, image: RemoteImage) -> Report:
        """The report, as it is stored beside this image."""
        self.confirm(image)
        return replace(report, layers=image.manifest.layers)

    def _diff_id(self, image: RemoteImage, digest: str, size: int) -> str:
        from imgkit.engine import containerd

        if engine := self._engine:
            with contextlib.suppress(EngineError, DamagedError):
                return _unpacked_digest(digest, size, containerd.chunks(engine, digest))
        if size >= _ANNOUNCED_BYTES:
            self._registries.progress.note(f"reading the layer {digest[7:19]} ({size_text(size)}), to check it")
        return _unpacked_digest(digest, size, self._registries.chunks(image.reference, digest))

    @functools.cached_property
    def _engine(self) -> Engine | None:
        """Only the containerd store keeps blobs as a registry has them."""
        with contextlib.suppress(EngineError):
            if (engine := Engine(self._context)).has_containerd_store():
                return engine
        return None


def _unpacked_digest(digest: str, size: int, chunks: Iterable[bytes]) -> str:
    from imgkit.image.blobs import Blob, Unpacking

    hasher = hashlib.sha256()
    for chunk in Unpacking(Blob(digest, size, chunks), lambda _: None):
        hasher.update(chunk)
    return "sha256:" + hasher.hexdigest()
