"""The files that go into the new layers, each with its new time, and with bytecode that is valid for that time."""

import posixpath
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from imgkit.image import bytecode
from imgkit.image.entries import Entry
from imgkit.image.rootfs import Placed
from imgkit.repack.contents import Contents

# 2000-01-01. A zip file cannot hold a time before 1980, and build tools take 0 for a missing file.
EPOCH = 946_684_800
# Python and web servers take a file with the same time and size for unchanged, so these get a time from their bytes.
_TOLD_BY_TIME = (".py", ".html", ".htm", ".js", ".mjs", ".css", ".json", ".svg", ".txt", ".xml", ".map")


class File(NamedTuple):
    """`entry` is as it is to be written. The names of one file have one `inode`, and each is of the type `file`.

    Bytecode has the hash of its `code`, and a `stamp` if its source gets another time. `data` is for a new file.
    """

    entry: Entry
    step: int
    position: int
    inode: tuple[int, str] | None = None
    code: str = ""
    stamp: int | None = None
    data: bytes | None = None

    @property
    def path(self) -> str:
        return self.entry.path


def time_of(entry: Entry) -> int:
    return EPOCH + (int(entry.sha256[:6], 16) if entry.sha256 and entry.path.endswith(_TOLD_BY_TIME) else 0)


def above_kept(contents: Contents, left_out: Container[str], added: Sequence[File]) -> list[File]:
    """With a whiteout for whatever the kept layers have and the image must not. Folders are among them."""
    own = [
        each
        for each in contents.tree
        if contents.position_of(each) >= contents.kept
        and (each.entry.path not in left_out or (each.entry.type == "folder" and each.entry.path in contents.lower))
    ]
    files = {each.path: each for each in (*contents.opened.settled(lambda: list(fixed(contents, own))), *added)}
    return [*files.values(), *_whiteouts(contents, files)]


def fixed(contents: Contents, chosen: list[Placed]) -> Iterator[File]:
    """Bytecode that Python would not use is left out."""
    for placed in chosen:
        entry = placed.entry
        inode = (contents.position_of(placed), entry.link or entry.path) if entry.type in ("file", "special") else None
        written = entry._replace(mtime=time_of(entry), link="" if inode else entry.link)
        file = File(written, contents.step_of(placed), contents.position_of(placed), inode)
        if entry.type == "file" and entry.size <= bytecode.MOST_BYTES and (source := bytecode.source_of(entry.path)):
            yield from _bytecode(contents, file, source)
        else:
            yield file


def _bytecode(contents: Contents, file: File, source_path: str) -> Iterator[File]:
    header = contents.tree.scan(file.path, bytecode.header)
    source = contents.tree.at(contents.tree.real(source_path))
    if not header:
        yield file
    elif not header.is_timed:
        yield file._replace(code=header.body)
    elif not source:
        yield file._replace(code=header.body, stamp=EPOCH)
    elif (header.mtime, header.size) == (source.entry.mtime % 2**32, source.entry.size % 2**32):
        is_kept = contents.position_of(source) < contents.kept
        yield file._replace(code=header.body, stamp=header.mtime if is_kept else time_of(source.entry))


def _whiteouts(contents: Contents, present: Container[str]) -> Iterator[File]:
    def stays(path: str) -> bool:
        placed = contents.tree.at(path)
        return path in present or (placed is not None and (path == "/" or contents.position_of(placed) < contents.kept))

    for path in (path for path in contents.lower if not stays(path)):
        folder = contents.tree.at(parent := posixpath.dirname(path))
        if folder and folder.entry.type == "folder" and stays(parent):
            yield File(Entry(path, "whiteout", mtime=EPOCH), contents.removed_by[path], contents.kept)
