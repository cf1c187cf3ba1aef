"""A layer's bytes on their way in: checked against their digest and unpacked, in threads beside the reader's."""

import bz2
import contextlib
import hashlib
import io
import itertools
import lzma
import os
import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import zstandard
from isal import igzip, isal_zlib

from imgkit.image.entries import DamagedError
from imgkit.util import limits
from imgkit.util.tars import ChunkReader
from imgkit.util.text import size_text

_CHUNK = limits.MIB
# In chunks. Inflating goes on for so long while the reader works through a large library's tables.
_AHEAD, _PACKED_AHEAD = 32, 4
_ISAL_ERROR = cast(type[Exception], isal_zlib.error)  # its stub declares an instance
_BAD_BYTES = (EOFError, OSError, _ISAL_ERROR, zstandard.ZstdError, lzma.LZMAError)


@dataclass(frozen=True)
class Blob:
    """`size` is that of its `chunks`. One with no `digest` goes by the digest of what it unpacks to.

    Unless it is `checked`, its digest is only a name.
    """

    digest: str | None
    size: int
    chunks: Iterable[bytes]
    checked: bool = True


class Unpacking:
    """A blob's tar stream. It ends only if the blob is what it claims to be, and then has its `digest` and `diff_id`.

    `arrived` is told of each chunk's size, and may raise to stop the reading. `copy` is given the tar stream too.
    """

    def __init__(self, blob: Blob, arrived: Callable[[int], None]) -> None:
        self._blob, self._arrived = blob, arrived
        self._of_blob = self._of_tar = hashlib.sha256()
        self.copy: Callable[[bytes], None] | None = None
        self._most = limits.LAYER_BYTES + limits.LAYER_EXPANSION * blob.size

    @property
    def digest(self) -> str:
        if not self._blob.checked:
            return str(self._blob.digest)
        return "sha256:" + self._of_blob.hexdigest() if self._blob.digest else self.diff_id

    @property
    def diff_id(self) -> str:
        """The digest of the tar stream, by which an image's config names the layer. Empty for an unchecked blob."""
        return "sha256:" + self._of_tar.hexdigest() if self._blob.checked else ""

    def admit(self, size: int) -> None:
        if size > self._most:
            raise DamagedError(f"its {size_text(self._blob.size)} unpack to more than {size_text(self._most)}")

    def __iter__(self) -> Iterator[bytes]:
        total = 0
        # Inflating is the longest stage, so its thread does nothing else.
        with ahead(self._packed(), _PACKED_AHEAD) as packed:
            start, whole = _peek(packed)
            if is_packed(start):
                self._of_tar = hashlib.sha256()
            with ahead(unpacked(whole), _PACKED_AHEAD) if is_packed(start) else contextlib.nullcontext(whole) as tar:
                for chunk in tar:
                    self.admit(total := total + len(chunk))
                    if self._of_tar is not self._of_blob:
                        self._of_tar.update(chunk)
                    if self.copy:
                        self.copy(chunk)
                    yield chunk
        if self._blob.digest not in (None, self.digest):
            raise DamagedError(f"its bytes have another digest, {self.digest[:19]}")

    def _packed(self) -> Iterator[bytes]:
        total = 0
        for chunk in self._blob.chunks:
            if (total := total + len(chunk)) > self._blob.size:
                raise DamagedError(f"it is longer than the {self._blob.size:,} bytes that its manifest says")
            self._of_blob.update(chunk)
            self._arrived(len(chunk))
            yield chunk


def unpacked(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """By its first bytes, as an engine does it, since a layer labelled gzip may be plain tar."""
    start, whole = _peek(chunks)
    if not (decompress := _decompressor(start)):
        yield from whole
        return
    try:
        yield from decompress(whole)
    except _BAD_BYTES as error:
        if isinstance(error, OSError) and error.errno:
            raise
        raise DamagedError(f"it cannot be unpacked: {error}") from None
    for _ in whole:  # the digest is of every byte
        pass


def is_packed(start: bytes) -> bool:
    return _decompressor(start) is not None


def _peek(chunks: Iterable[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """Enough of their start to tell the compression, and all of them."""
    chunks, start = iter(chunks), b""
    while len(start) < 10 and (chunk := next(chunks, None)) is not None:
        start += chunk
    return start, itertools.chain([start], chunks)


def _decompressor(start: bytes) -> Callable[[Iterable[bytes]], Iterator[bytes]] | None:
    if start.startswith(b"\x1f\x8b\x08"):
        return partial(_read, igzip.open)
    if start.startswith(b"\x28\xb5\x2f\xfd") or start[1:4] == b"\x2a\x4d\x18":  # a frame, or one to skip
        return _zstd
    if start.startswith(b"BZh") and start[4:10] == b"1AY&SY":
        return partial(_read, bz2.open)
    return partial(_read, lzma.open) if start.startswith(b"\xfd7zXZ\0") else None


def _read(opener: Callable[[Any], Any], chunks: Iterable[bytes]) -> Iterator[bytes]:
    with opener(io.BufferedReader(ChunkReader(chunks))) as file:
        yield from iter(lambda: file.read(_CHUNK), b"")


def _zstd(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """zstandard's reader takes a cut frame for a whole one. So a frame of ours follows, and must come out last."""
    mark, held = os.urandom(16), b""
    opener = partial(zstandard.ZstdDecompressor().stream_reader, read_size=_CHUNK, read_across_frames=True)
    for chunk in _read(opener, itertools.chain(chunks, [zstandard.compress(mark)])):
        if len(chunk) < len(mark):
            held += chunk
        else:
            yield held
            held = chunk
    if not held.endswith(mark):
        raise EOFError("its last frame is cut short")
    yield held.removesuffix(mark)


@contextlib.contextmanager
def ahead(chunks: Iterable[bytes], most: int = _AHEAD) -> Iterator[Iterator[bytes]]:
    """The same chunks, made by another thread meanwhile. Hashing and inflating let go of the interpreter's lock."""
    made: queue.Queue[bytes | BaseException | None] = queue.Queue(most)
    left = threading.Event()

    def make() -> None:
        try:
            for chunk in chunks:
                made.put(chunk)
                if left.is_set():
                    return
            made.put(None)
        except BaseException as error:
            made.put(error)

    def take() -> Iterator[bytes]:
        while (chunk := made.get()) is not None:
            if isinstance(chunk, BaseException):
                raise chunk
            yield chunk

    threading.Thread(target=make, daemon=True).start()
    try:
        yield take()
    finally:
        left.set()
        while not made.empty():
            made.get()
