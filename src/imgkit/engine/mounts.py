"""Gives a container files of this host: as a bind mount where the engine sees them, and else as a copy."""

import os
import posixpath
import socket
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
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


def empty_volume(target: str) -> dict[str, Any]:
    return {"Type": "volume", "Target": target, "VolumeOptions": {"NoCopy": True}}
