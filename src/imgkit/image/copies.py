"""Unpacked copies of layers in temporary files, from which any file can be read at once."""

import contextlib
import os
import threading
from collections.abc import Collection, Iterator
from typing import IO

from imgkit.image.blobs import Unpacking
from imgkit.util import limits
from imgkit.util.files import append, unnamed


class Copies:
    """Each of the `wanted` layers is copied when it streams past, whatever it is read for."""

    def __init__(self, wanted: Collection[str]) -> None:
        self.wanted, self.lock = wanted, threading.Lock()
        self._files: dict[str, IO[bytes]] = {}
        self._open = contextlib.ExitStack()

    def __contains__(self, digest: str) -> bool:
        return digest in self._files

    @contextlib.contextmanager
    def taking(self, blob: Unpacking, name: str | None) -> Iterator[None]:
        """The block reads the blob to its end. One with no `name` may turn out to be wanted."""
        with contextlib.ExitStack() as stack:
            if not name or (name in self.wanted and name not in self):
                file = stack.enter_context(unnamed(is_large=True))
                blob.copy = lambda chunk: append(file, chunk)
            yield
            if blob.copy and blob.digest in self.wanted and blob.digest not in self:
                self._files[blob.digest] = file
                self._open.enter_context(stack.pop_all())

    def size(self, digest: str) -> int:
        return os.fstat(self._files[digest].fileno()).st_size

    def read(self, digest: str, offset: int, size: int) -> Iterator[bytes]:
        for at in range(offset, offset + size, limits.MIB):
            yield os.pread(self._files[digest].fileno(), min(limits.MIB, offset + size - at), at)

    def close(self) -> None:
        self._files.clear()
        self._open.close()
