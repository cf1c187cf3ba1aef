"""A container's files as the engine gives them, for an image in which the probe cannot run."""

import contextlib
import errno
import functools
import io
import os
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from imgkit.base import limits
from imgkit.engine.container import Container
from imgkit.guest.probe.distributions import is_native
from imgkit.guest.probe.files import Data, Files, Folder, Status

_GO_LINK = 1 << 27
_GO_TYPES = ((1 << 31, "folder"), (_GO_LINK, "link"), (0b111 << 24, "special"))
_KEPT_BYTES = 4 * limits.MIB
_MAPPED_BYTES = 256 * limits.MIB


class Remote(Files):
    """One request a path, so this is for a few files. No folder can be listed."""

    def __init__(self, container: Container) -> None:
        super().__init__()
        self._container, self._head = container, functools.cache(self._ask)
        self._stat = functools.cache(container.stat)

    def _ask(self, path: str, keep: int = _KEPT_BYTES) -> tuple[tarfile.TarInfo, bytes] | None:
        with self._container.archive(path) as tar:
            if not tar or not (member := tar.next()):
                return None
            file = tar.extractfile(member) if member.isfile() else None
            return member, file.read(keep) if file else b""

    def _found(self, path: str) -> tuple[tarfile.TarInfo, bytes]:
        if not (found := self._head(path)):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        return found

    def _status(self, path: str) -> Status:
        if path == "/":
            return Status("folder", 0o755, 0)
        if not (found := self._stat(path)):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        mode = found["mode"] & 0o777
        kind = next((name for bits, name in _GO_TYPES if found["mode"] & bits), "file")
        # Only an archive tells the owner, which matters only where some may read or execute and others may not.
        if kind == "link" or len({mode >> shift & 5 for shift in (0, 3, 6)}) == 1:
            return Status(kind, mode, found["size"])
        member = self._found(path)[0]
        return Status(kind, mode, found["size"], member.uid, member.gid)

    def _target(self, link: str) -> str:
        return str((self._stat(link) or {})["linkTarget"])

    def _followed(self, path: str) -> str:
        """The engine follows the links above the last part by itself, which saves a request for each."""
        if ".." in path or not path.startswith("/") or ((found := self._stat(path)) and found["mode"] & _GO_LINK):
            return super()._followed(path)
        return path

    def _entries(self, folder: str) -> dict[str, bool]:
        return {}

    def _open(self, path: str) -> IO[bytes]:
        return io.BytesIO(self._found(path)[1])

    @contextlib.contextmanager
    def mapped(self, path: str) -> Iterator[Data]:
        member, data = self._found(real := self.real(path))
        whole = self._head(real, _MAPPED_BYTES) if member.size > len(data) else None
        yield whole[1] if whole else data


def copied(container: Container, folder: Path) -> Folder:
    """All its files, in `folder`. A large one that is no library is left empty."""
    made = {""}
    with container.archive("/") as tar:
        while tar and (member := tar.next()):
            name = os.path.normpath("/" + member.name).lstrip("/")
            # Only below a folder that was made here, so that no link of the image leads a write elsewhere.
            if name in made or os.path.dirname(name) not in made or os.path.lexists(path := folder / name):
                continue
            if member.isdir():
                path.mkdir()
                made.add(name)
            elif member.issym():
                path.symlink_to(member.linkname)
            elif member.islnk():
                path.symlink_to("/" + member.linkname)
            elif member.isfile() and (file := tar.extractfile(member)):
                with path.open("xb") as copy:
                    while (member.size <= _KEPT_BYTES or is_native(name)) and (block := file.read(limits.MIB)):
                        copy.write(block)
    return Folder(str(folder))
