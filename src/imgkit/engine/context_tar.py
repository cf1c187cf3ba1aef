"""The tar that the classic builder and Podman take: a Dockerfile and its context, made while it is sent."""

import stat
import tarfile
from collections.abc import Iterable, Iterator

from imgkit.config import dockerignore
from imgkit.config.context_snapshot import Item, Snapshot

# The context may hold a Dockerfile of its own.
DOCKERFILE = ".imgkit.Dockerfile"
_TYPES = {stat.S_IFREG: tarfile.REGTYPE, stat.S_IFDIR: tarfile.DIRTYPE, stat.S_IFLNK: tarfile.SYMTYPE}
_BATCH = 1 << 18


def tar(dockerfile: bytes, files: Snapshot | None) -> Iterator[bytes]:
    batch = bytearray()
    for piece in _pieces(dockerfile, files):
        batch += piece
        if len(batch) >= _BATCH:
            yield bytes(batch)
            batch.clear()
    yield bytes(batch) + bytes(2 * tarfile.BLOCKSIZE)


def _pieces(dockerfile: bytes, files: Snapshot | None) -> Iterator[bytes]:
    # The engine keeps the Dockerfile, and this list, out of a `COPY .` only if the list names them.
    hidden = dockerignore.NAME.encode()
    for item in files.items if files else ():
        assert files
        if item.path == dockerignore.NAME and stat.S_ISREG(item.status.st_mode):
            hidden = b"".join(files.chunks(item))
        else:
            yield from _member(_header(item), files.chunks(item) if stat.S_ISREG(item.status.st_mode) else ())
    for name, data in ((DOCKERFILE, dockerfile), (dockerignore.NAME, hidden + f"\n{DOCKERFILE}\n".encode())):
        header = tarfile.TarInfo(name)
        header.size = len(data)
        yield from _member(header, [data])


def _header(item: Item) -> tarfile.TarInfo:
    header = tarfile.TarInfo(item.path)
    header.type, header.mode = _TYPES[stat.S_IFMT(item.status.st_mode)], stat.S_IMODE(item.status.st_mode)
    header.size = item.status.st_size if header.isreg() else 0
    header.linkname = item.content if header.issym() else ""
    header.mtime = max(int(item.status.st_mtime), 0)
    return header


def _member(header: tarfile.TarInfo, chunks: Iterable[bytes]) -> Iterator[bytes]:
    yield header.tobuf(tarfile.GNU_FORMAT)
    yield from chunks
    yield bytes(-header.size % tarfile.BLOCKSIZE)
