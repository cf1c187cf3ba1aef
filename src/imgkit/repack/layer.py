"""A new layer's tar stream."""

import functools
import hashlib
import posixpath
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from imgkit.image import bytecode, packing
from imgkit.image.entries import Entry
from imgkit.repack.contents import Contents
from imgkit.repack.files import EPOCH, File
from imgkit.util.files import append


class Scratch:
    """Rewritten bytecode, in a temporary file: a layer is written once for its digest, and again to be sent."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._lock = file, threading.Lock()
        self._places: dict[str, tuple[int, int]] = {}

    def canonical(self, file: File, chunks: Iterable[bytes]) -> bytes:
        with self._lock:
            if place := self._places.get(file.code):
                self._file.seek(place[0])
                return self._file.read(place[1])
        data = bytecode.canonical(b"".join(chunks))
        with self._lock:
            self._places[file.code] = self._file.seek(0, 2), len(data)
            append(self._file, data)
        return data


class NewLayer:
    """It has every folder above its files, as the finished image has that, so layers can lie in any order."""

    def __init__(self, contents: Contents, files: Iterable[File], scratch: Scratch) -> None:
        self._contents, self._scratch = contents, scratch
        by_path = {each.path: each for each in files}
        for path in list(by_path):
            while (path := posixpath.dirname(path)) != "/" and path not in by_path:
                placed = contents.tree.at(path)
                folder = placed.entry if placed and placed.entry.type == "folder" else Entry(path, "folder", 0o755)
                by_path[path] = File(folder._replace(mtime=EPOCH), 0, 0)
        self.files: list[File] = []
        first: dict[tuple[int, str], Entry] = {}
        for file in sorted(by_path.values(), key=lambda each: each.path.split("/")):
            if file.inode and (shared := first.setdefault(file.inode, file.entry)) is not file.entry:
                file = File(shared._replace(path=file.path, type="hardlink", link=shared.path, size=0), 0, 0)
            self.files.append(file)

    @property
    def key(self) -> str:
        """Stands for its bytes, and needs none of them."""
        hasher = hashlib.sha256(_code())
        for each in self.files:
            entry = each.entry._replace(offset=0, sha256="", size=0) if each.code else each.entry._replace(offset=0)
            hasher.update(ascii((*entry, each.code, each.stamp)).encode())
        return hasher.hexdigest()

    def chunks(self) -> Iterator[bytes]:
        return packing.blocks(self._pieces())

    def _pieces(self) -> Iterator[bytes]:
        for file in self.files:
            entry, data = file.entry, file.data
            if file.code:
                data = self._scratch.canonical(file, self._contents.read(entry))
                data = data if file.stamp is None else bytecode.with_time(data, file.stamp)
            entry = entry if data is None else entry._replace(size=len(data))
            yield packing.header(entry)
            if entry.type == "file":
                yield from self._contents.read(entry) if data is None else [data]
                yield packing.padding(entry.size)
        yield packing.END


@functools.cache
def _code() -> bytes:
    return b"".join(Path(each).read_bytes() for each in (__file__, packing.__file__, bytecode.__file__))
