"""An image that comes as one tar stream: the older store's export, or a compressed archive."""

import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from imgkit.image import tar
from imgkit.image.blobs import Blob
from imgkit.image.entries import DamagedError
from imgkit.registry.manifest import digest_of
from imgkit.util import limits
from imgkit.util.errors import ImgkitError

_NAMED = re.compile(r"/(?:blobs/sha256/)?([0-9a-f]{64})(?:\.tar)?")


@dataclass
class Streamed:
    """A layer is told by its member's name, or else by reading it.

    Unless `as_stored`, `digests` are those of the unpacked layers. `body` is the config, once it has come past.
    """

    chunks: Callable[[], Iterable[bytes]]
    digests: Sequence[str]
    config_digest: str | None
    error: type[ImgkitError]
    as_stored: bool
    body: bytes = b""
    sizes: Mapping[str, int] = field(default_factory=dict)
    side_by_side: bool = False

    def config(self) -> bytes:
        for _ in () if self.body else self.blobs(()):
            pass
        if not self.body:
            raise DamagedError("its export has no config")
        return self.body

    def blobs(self, wanted: Collection[str]) -> Iterator[Blob]:
        stream = tar.Stream(self.chunks())
        for entry in tar.members(stream):
            if entry.type != "file" or entry.path.endswith(("/VERSION", "/oci-layout")):
                continue
            start = stream.read(min(entry.size, 512))
            if is_document(start) and entry.size <= limits.IMAGE_DOCUMENT_BYTES:
                self._notice(start + stream.read(entry.size - len(start)))
                continue
            named = "sha256:" + found[1] if (found := _NAMED.fullmatch(entry.path)) else None
            digest = named if named in self.digests else None
            if digest in wanted or (wanted and not digest and not self.as_stored):
                rest = map(bytes, stream.pieces(entry.size - len(start)))
                yield Blob(digest, entry.size, itertools.chain([start], rest))

    def _notice(self, document: bytes) -> None:
        if digest_of(document) == self.config_digest if self.config_digest else b'"diff_ids"' in document:
            self.body = document


def is_document(start: bytes) -> bool:
    return start.lstrip()[:1] in (b"{", b"[") and b"\0" not in start
