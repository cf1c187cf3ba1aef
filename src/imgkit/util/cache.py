"""Files under the state folder that only save time. One that cannot be read is a miss, and none has to be written."""

import contextlib
import io
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from imgkit.util import limits
from imgkit.util.files import remove_drafts, replacing, state_folder


@dataclass
class Cache:
    """Only its owner may read it, since it may hold parts of an image. Several runs may use it at once."""

    name: str
    max_bytes: int = limits.CACHE_BYTES

    @property
    def folder(self) -> Path:
        return state_folder() / self.name

    def open(self, key: str) -> IO[bytes] | None:
        with contextlib.suppress(OSError):
            os.utime(self.folder / key)  # `trim` goes by this
        with contextlib.suppress(OSError):
            return (self.folder / key).open("rb")
        return None

    def read(self, key: str) -> bytes:
        """Empty for a miss."""
        with contextlib.suppress(OSError), self.open(key) or io.BytesIO() as file:
            return file.read()
        return b""

    def add(self, key: str, content: bytes | IO[bytes]) -> bool:
        """Whether it was stored. Call `trim` after a batch of these."""
        source = io.BytesIO(content) if isinstance(content, bytes) else content
        if source.seek(0, os.SEEK_END) > self.max_bytes // 2:
            return False
        with contextlib.suppress(OSError):
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            with replacing(self.folder / key) as copy:
                source.seek(0)
                shutil.copyfileobj(source, copy, limits.MIB)
            return True
        return False

    def write(self, key: str, content: bytes) -> None:
        self.add(key, content)
        self.trim()

    def remove(self, key: str) -> None:
        with contextlib.suppress(OSError):
            (self.folder / key).unlink()

    def trim(self) -> None:
        """Removes the least recently used files down to `max_bytes`, and the drafts that killed runs left."""
        remove_drafts(self.folder)
        files, left = [], self.max_bytes
        for path in self.folder.glob("*"):
            with contextlib.suppress(OSError):
                files.append(((status := path.stat()).st_mtime, max(status.st_size, status.st_blksize), path.name))
        for _, size, key in sorted(files, reverse=True):
            if (left := left - size) < 0:
                self.remove(key)
