"""Indexes a layer in one pass over its tar stream."""

import hashlib
import mmap
import posixpath
import tempfile
from collections.abc import Callable, Collection, Iterator
from typing import IO

from imgkit.guest.probe.files import Data
from imgkit.image import bytecode, retention, tar
from imgkit.image.blobs import Unpacking, ahead
from imgkit.image.entries import DamagedError, Entry
from imgkit.image.layer_index import Draft, Layer
from imgkit.util import limits

_WHITEOUT, _OPAQUE, _OF_AUFS = ".wh.", ".wh..wh..opq", "/.wh..wh."
_IN_MEMORY_BYTES = 4 * limits.MIB


def scan(blob: Unpacking) -> Layer:
    draft = Draft()
    with tempfile.TemporaryFile() as spool:
        for entry, stream in members(blob):
            folder, _, name = entry.path.rpartition("/")
            if name == _OPAQUE:
                draft.entries.append(Entry(folder or "/", "opaque"))
            elif _OF_AUFS in entry.path:
                continue
            elif name.startswith(_WHITEOUT):
                draft.entries.append(Entry(f"{folder}/{name.removeprefix(_WHITEOUT)}", "whiteout"))
            else:
                draft.entries.append(_file(entry, stream, draft, spool) if entry.type == "file" else entry)
    return draft.finish(blob.digest, blob.diff_id)


def extract(blob: Unpacking, paths: Collection[str], keep: Callable[[str, IO[bytes]], None]) -> None:
    """Gives `keep` the files at these paths, each with its sha256."""
    for entry, stream in members(blob):
        if entry.type == "file" and entry.path in paths:
            with tempfile.TemporaryFile() as file:
                hasher = hashlib.sha256()
                for piece in stream.pieces(entry.size):
                    hasher.update(piece)
                    file.write(piece)
                file.flush()
                keep(hasher.hexdigest(), file)


def members(blob: Unpacking) -> Iterator[tuple[Entry, tar.Stream]]:
    """Each entry, with the stream in which its bytes are next."""
    with ahead(blob) as chunks:
        stream = tar.Stream(chunks)
        names = 0
        for count, entry in enumerate(tar.members(stream), 1):
            names += len(entry.path) + len(entry.link) + len(entry.xattrs)
            if count > limits.LAYER_ENTRIES or names > limits.LAYER_NAMES_BYTES:
                most = f"{limits.LAYER_ENTRIES:,} entries, or {limits.LAYER_NAMES_BYTES // limits.MIB} MiB of paths"
                raise DamagedError(f"it has more than {most}")
            blob.admit(stream.position + entry.size)
            yield entry, stream
        for _ in chunks:  # the digest is checked at the end
            pass


def _file(entry: Entry, stream: tar.Stream, draft: Draft, spool: IO[bytes]) -> Entry:
    start = stream.read(min(entry.size, _IN_MEMORY_BYTES))
    entry = entry._replace(is_elf=True) if start.startswith(b"\x7fELF") else entry
    wanted = retention.kept_bytes(entry, start) if draft.size < limits.LAYER_KEPT_BYTES else 0
    is_bytecode = bytecode.source_of(entry.path) and entry.size <= bytecode.MOST_BYTES
    if wanted > len(start) or is_bytecode:
        start += stream.read((entry.size if is_bytecode else min(wanted, entry.size)) - len(start))
    hasher, spooled = hashlib.sha256(start), entry.is_elf and entry.size > len(start)
    if spooled:
        spool.seek(0)  # writing over the last library's pages is quicker than getting new ones
        spool.write(start)
    for piece in stream.pieces(entry.size - len(start)):
        hasher.update(piece)
        if spooled:
            spool.write(piece)
    entry = entry._replace(sha256=hasher.hexdigest())
    draft.keep_start(entry, start[:wanted])
    if spooled:
        spool.flush()
        with mmap.mmap(spool.fileno(), entry.size, access=mmap.ACCESS_READ) as data:
            _scan(entry, data, draft)
    elif entry.is_elf:
        _scan(entry, start, draft)
    if is_bytecode:
        draft.keep_scan(entry, retention.key(bytecode.header, ()), bytecode.header(start))
    return entry


def _scan(entry: Entry, data: Data, draft: Draft) -> None:
    for key, found in retention.scans(posixpath.basename(entry.path), data):
        draft.keep_scan(entry, key, found)
