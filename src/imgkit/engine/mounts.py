"""Gives a container files of this host: as a bind mount where the engine sees them, and else as a copy."""

import io
import os
import posixpath
import socket
import tarfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from imgkit.engine.connection import Connection
from imgkit.util.errors import UsageError


@dataclass(frozen=True)
class HostFiles:
    """`files` are the names below `path`, through any links; for a single file, one empty name.

    With `leaves`, a link leads out of the folder, as in a Hugging Face cache, and would dangle in a bind mount.
    """

    path: Path
    target: str
    files: tuple[str, ...]
    leaves: bool = False

    def can_bind(self, engine: Connection) -> bool:
        return not self.leaves and engine.info().get("Name") == socket.gethostname() and not engine.is_remote

    def mount(self, engine: Connection) -> dict[str, Any] | None:
        """A copied folder goes into an empty volume, which hides the image's own files as a mount does."""
        if self.can_bind(engine):
            return {"Type": "bind", "Source": str(self.path), "Target": self.target, "ReadOnly": True}
        return None if self.files == ("",) else empty_volume(self.target)

    @property
    def unpacked_in(self) -> str:
        return "/" if self.files == ("",) else self.target

    def tar(self) -> Iterator[bytes]:
        """As a stream, since weights do not fit in memory."""
        for name in self.files:
            try:
                with (self.path / name).open("rb") as file:
                    info = tarfile.TarInfo(posixpath.relpath(posixpath.join(self.target, name), self.unpacked_in))
                    found = os.fstat(file.fileno())
                    info.size, info.mode = found.st_size, 0o555 if found.st_mode & 0o100 else 0o444
                    yield info.tobuf()
                    yield from iter(lambda: file.read(1 << 20), b"")
            except OSError as error:
                raise UsageError(f"cannot read {self.path / name}: {error.strerror}") from None
            yield from filter(None, [bytes(-info.size % tarfile.BLOCKSIZE)])
        yield bytes(2 * tarfile.BLOCKSIZE)


@dataclass(frozen=True)
class FilledVolume:
    """A new volume with `files`, each with its mode. One with no name makes it a file. `folders` are made empty.

    A `group` owns all of it and may read it, as a pod's fsGroup does.
    """

    target: str
    files: Mapping[str, tuple[bytes, int]]
    read_only: bool = False
    group: int | None = None
    folders: tuple[str, ...] = ()

    def add_to(self, tar: tarfile.TarFile, top: str) -> None:
        inner = {str(each) for name in (*self.files, *self.folders) for each in PurePosixPath(top, name).parents}
        inner |= {posixpath.join(top, name) for name in self.folders} | ({top} if "" not in self.files else set())
        for name in sorted(inner - {"."}):
            info = tarfile.TarInfo(name)
            info.type, info.gid, info.mode = tarfile.DIRTYPE, self.group or 0, 0o777 if self.group is None else 0o2777
            tar.addfile(info)
        for name, (data, mode) in self.files.items():
            info = tarfile.TarInfo(posixpath.join(top, name).rstrip("/"))
            info.size, info.gid, info.mode = len(data), self.group or 0, mode & 0o777 | 0o440 * (self.group is not None)
            tar.addfile(info, io.BytesIO(data))


def empty_volume(target: str) -> dict[str, Any]:
    return {"Type": "volume", "Target": target, "VolumeOptions": {"NoCopy": True}}
