"""Writes a layer: tar headers and gzip, whose bytes depend on neither the host nor its number of cores."""

import functools
import hashlib
import json
import os
import tarfile
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import deflate

from imgkit.image.entries import Entry
from imgkit.image.tar import XATTR
from imgkit.util import limits

END = bytes(2 * tarfile.BLOCKSIZE)
_TYPES = {"file": tarfile.REGTYPE, "folder": tarfile.DIRTYPE, "link": tarfile.SYMTYPE, "hardlink": tarfile.LNKTYPE}
_BLOCK_BYTES, _LEVEL = 2 * limits.MIB, 6
# Each has two blocks in memory for every layer that is being written.
CORES = min(os.cpu_count() or 1, 32)


def header(entry: Entry) -> bytes:
    folder, _, name = entry.path.rpartition("/")
    info = tarfile.TarInfo(f"{folder}/.wh.{name}"[1:] if entry.type == "whiteout" else entry.path[1:])
    info.type = _TYPES.get(entry.type, tarfile.REGTYPE)
    info.mode, info.uid, info.gid, info.mtime = entry.mode, entry.uid, entry.gid, entry.mtime
    info.size = entry.size if entry.type == "file" else 0
    info.linkname = {"link": entry.link, "hardlink": entry.link[1:]}.get(entry.type, "")
    if entry.type == "special":
        flag, major, minor = entry.device.split()
        info.type, info.devmajor, info.devminor = flag.encode(), int(major), int(minor)
    if entry.xattrs:
        info.pax_headers = {XATTR + name: value for name, value in json.loads(entry.xattrs).items()}
    return info.tobuf(tarfile.PAX_FORMAT, "utf-8", "surrogateescape")


def padding(size: int) -> bytes:
    return bytes(-size % tarfile.BLOCKSIZE)


def blocks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes in pieces of one size."""
    held = bytearray()
    for chunk in chunks:
        held += chunk
        while len(held) >= _BLOCK_BYTES:
            yield bytes(memoryview(held)[:_BLOCK_BYTES])
            del held[:_BLOCK_BYTES]
    if held:
        yield bytes(held)


class Digest:
    """Of the chunks that it passes on."""

    def __init__(self) -> None:
        self._hasher, self.size = hashlib.sha256(), 0

    def of(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self._hasher.update(chunk)
            self.size += len(chunk)
            yield chunk

    def __str__(self) -> str:
        return "sha256:" + self._hasher.hexdigest()


def gzipped(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Each block is a gzip member of its own. libdeflate comes in its wheel, whereas a host's zlib may be any."""
    waiting: deque[Future[bytearray]] = deque()
    for block in blocks(chunks):
        waiting.append(_pool().submit(deflate.gzip_compress, block, _LEVEL))
        if len(waiting) > CORES:
            yield bytes(waiting.popleft().result())
    yield from (bytes(each.result()) for each in waiting)


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(CORES)
