"""The interface to a source of images: an engine, a registry or an archive."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from imgkit.engine.image import Image, settings_in
from imgkit.image.blobs import Blob
from imgkit.image.entries import DamagedError
from imgkit.registry.identity import Identity
from imgkit.registry.manifest import OCI_MANIFEST, Manifest, digest_of
from imgkit.util import limits
from imgkit.util.arch import host_arch
from imgkit.util.errors import ImgkitError

DIGEST = re.compile(r"sha256:[0-9a-f]{64}")
# What a document of the wrong shape raises in the code that reads it.
MISSHAPEN = (KeyError, IndexError, TypeError, AttributeError, ValueError, RecursionError)
_MOST_INDEXES = 4


class Source(Protocol):
    """`digests` name the layers, lowest first, and `sizes` has each as it is stored, where that is known.

    With `side_by_side`, several blobs may be read at once. `error` is the class of its failures.
    """

    @property
    def digests(self) -> Sequence[str]: ...
    @property
    def sizes(self) -> Mapping[str, int]: ...
    @property
    def side_by_side(self) -> bool: ...
    @property
    def error(self) -> type[ImgkitError]: ...

    def config(self) -> bytes: ...

    def blobs(self, wanted: Sequence[str]) -> Iterator[Blob]:
        """Those that are wanted, and any whose digest is not known before it is read."""


@dataclass(frozen=True)
class Addressed:
    """A place that gives any blob by its digest: a registry, the containerd store, a folder or a plain archive."""

    body: bytes
    digests: Sequence[str]
    sizes: Mapping[str, int]
    blob: Callable[[str], Blob]
    error: type[ImgkitError]
    side_by_side: bool = True
    media_types: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        config: bytes,
        layers: list[tuple[str, int]],
        chunks: Callable[[str], Iterable[bytes]],
        error: type[ImgkitError],
        media_types: Mapping[str, str],
    ) -> "Addressed":
        sizes = dict(layers)
        digests = [digest for digest, _ in layers]
        return cls(config, digests, sizes, lambda each: Blob(each, sizes[each], chunks(each)), error, True, media_types)

    def config(self) -> bytes:
        return self.body

    def blobs(self, wanted: Sequence[str]) -> Iterator[Blob]:
        return map(self.blob, sorted(wanted, key=lambda digest: -self.sizes[digest]))


@dataclass(frozen=True)
class Described:
    """One architecture's image. `layers` has the digest and the stored size of each."""

    identity: Identity
    config: bytes
    layers: list[tuple[str, int]]
    media_types: Mapping[str, str] = field(default_factory=dict)

    def image(self) -> Image:
        """Raises one of MISSHAPEN on a config of another shape."""
        config = json.loads(self.config)
        if config.get("os", "linux") not in ("linux", ""):
            raise DamagedError(f"it is for {config['os']}, and imgkit reads only Linux images")
        if len(self.layers) > limits.READ_LAYERS:
            raise DamagedError(f"it has more than {limits.READ_LAYERS} layers")
        settings = settings_in(config.get("config") or {})
        arch, diff_ids = config.get("architecture") or "", list(config["rootfs"].get("diff_ids") or ())
        lists = [settings["entrypoint"], settings["cmd"]]
        texts = [arch, settings["user"], settings["workdir"], *settings["labels"].values(), *lists[0], *lists[1]]
        texts += diff_ids
        if not all(isinstance(each, str) for each in texts) or not all(isinstance(each, list) for each in lists):
            raise TypeError("a setting in its config is of the wrong type")
        if not all(DIGEST.fullmatch(digest) and size >= 0 for digest, size in self.layers):
            raise DamagedError("it names a layer by something other than a SHA-256 digest and a size")
        if len(diff_ids) != len(self.layers):
            raise DamagedError(f"its config names {len(diff_ids)} layers, and its manifest {len(self.layers)}")
        size = sum(size for _, size in self.layers)
        own = digest_of(self.config)
        return Image(own, self.identity, arch, layers=diff_ids, size=size, tags=[], digests=[], **settings)


def describe(
    top: Manifest,
    arch: str | None,
    manifest: Callable[[str], bytes],
    blob: Callable[[str], bytes],
    has: Callable[[str], bool] = bool,
) -> Described:
    """Goes from an index to the image for `arch`: by default this host's, or else the only one.

    `manifest` and `blob` check what they give against its digest. An archive `has` only the images that were pulled.
    """
    found = top
    for _ in range(_MOST_INDEXES):
        if found.is_index:
            found = Manifest(OCI_MANIFEST, manifest(_chosen(found, arch, has)))
    if "config" not in found.fields or not found.fields["config"].get("mediaType", "json").endswith("json"):
        raise DamagedError("it is not an image in a format that imgkit reads")
    digest = found.fields["config"]["digest"]
    layers = [(each["digest"], int(each["size"])) for each in found.fields["layers"]]
    identity = Identity(digest, found.digest, None if found is top else top.digest)
    return Described(identity, blob(digest), layers, found.media_types)


def _chosen(index: Manifest, arch: str | None, has: Callable[[str], bool]) -> str:
    listed: Iterable[dict[str, Any]] = index.fields["manifests"]
    images = {name: digest for name, digest in index.images.items() if name != "unknown" and has(digest)}
    unnamed = [each["digest"] for each in listed if not each.get("platform")]
    host = host_arch()
    if (arch or host) in images:
        digest = images[arch or host]
    elif len(only := unnamed or ([] if arch else list(images.values()))) == 1:
        digest = only[0]
    else:
        choice = f"; --arch chooses among {', '.join(sorted(images))}" if images else ""
        raise DamagedError(f"it has no Linux image for {arch or host}{choice}")
    if not DIGEST.fullmatch(digest):
        raise ValueError(f"{digest!r:.80} is no digest")
    return digest
