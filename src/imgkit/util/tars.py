"""Tar streams, in which files travel to and from an engine."""

import io
import posixpath
import tarfile
from collections.abc import Iterable, Mapping
from typing import Any


class ChunkReader(io.RawIOBase):
    """A stream of chunks as a file."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = iter(chunks)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(filter(None, self._chunks), b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size


def tar_of(files: Mapping[str, bytes], mode: int = 0o644, folders: bool = True) -> bytes:
    """The same bytes on any host: no owner and no time. Anyone may read the files.

    Without `folders`, one that exists where this is unpacked keeps its mode and its owner.
    """
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for folder in sorted({posixpath.dirname(path).strip("/") for path in files if folders} - {""}):
            info = tarfile.TarInfo(folder)
            info.type, info.mode = tarfile.DIRTYPE, 0o755
            tar.addfile(info)
        for path, data in files.items():
            info = tarfile.TarInfo(path.lstrip("/"))
            info.size, info.mode = len(data), mode
            tar.addfile(info, io.BytesIO(data))
        end = buffer.tell() + 2 * tarfile.BLOCKSIZE
    # Podman stops reading at the end mark, and can then fail to write the padding that tarfile adds after it.
    return buffer.getvalue()[:end]
