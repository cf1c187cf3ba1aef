"""An image's files, read-only, wherever they are kept. Every path is a path in the image."""

from __future__ import annotations

import contextlib
import errno
import fnmatch
import io
import mmap
import os
import posixpath
import re
import stat
from typing import IO, Callable, Iterator, NamedTuple, TypeVar, Union

T = TypeVar("T")
Data = Union[bytes, mmap.mmap]
NOT_THE_IMAGE = ("/proc", "/sys", "/dev")
_TYPES = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "link"}
_MOST_LINKS = 40
_WINDOW, _OVERLAP = 16 << 20, 4096


class Status(NamedTuple):
    """`type` is file, folder, link or special."""

    type: str
    mode: int
    size: int
    uid: int = 0
    gid: int = 0


def _described(found: os.stat_result) -> Status:
    kind = _TYPES.get(stat.S_IFMT(found.st_mode), "special")
    return Status(kind, stat.S_IMODE(found.st_mode), found.st_size, found.st_uid, found.st_gid)


def release(data: Data) -> None:
    """Pages that were read count as this process's memory until it lets go of them."""
    if isinstance(data, mmap.mmap):
        data.madvise(mmap.MADV_DONTNEED)


def search(data: Data, pattern: str) -> list[str]:
    """For `scan`: the first match, of at most 4 KiB, and then its groups. Empty if there is none."""
    compiled = re.compile(pattern.encode())
    for at in range(0, len(data), _WINDOW):
        found = compiled.search(data, at, at + _WINDOW + _OVERLAP)
        if found and found.start() < at + _WINDOW:
            return [each.decode("latin-1") for each in (found[0], *found.groups(b""))]
        release(data)
    return []


class Files:
    """A home of files gives the first four methods. They get no path with a link above its last part.

    The files must not change meanwhile, since the targets of links are cached.
    """

    def __init__(self, workdir: str = "/") -> None:
        self._workdir = workdir
        self._real: dict[str, str] = {}

    def _status(self, path: str) -> Status:
        raise NotImplementedError

    def _target(self, link: str) -> str:
        raise NotImplementedError

    def _entries(self, folder: str) -> dict[str, bool]:
        """Each name, with whether it is a folder. A link to one is not."""
        raise NotImplementedError

    def _open(self, path: str) -> IO[bytes]:
        raise NotImplementedError

    def real(self, path: str) -> str:
        """The path with every link followed. Neither an absolute link nor `..` leads out of the image."""
        return self._resolve(posixpath.join(self._workdir, path), _MOST_LINKS)

    def _resolve(self, path: str, links: int) -> str:
        if path not in self._real:
            above, _, name = path.rpartition("/")
            folder = self._resolve(above, links) if above else "/"
            found = posixpath.normpath(posixpath.join(folder, name))
            with contextlib.suppress(OSError):
                if links and self._status(found).type == "link":
                    found = self._resolve(posixpath.join(folder, self._target(found)), links - 1)
            self._real[path] = found
        return self._real[path]

    def _followed(self, path: str) -> str:
        real = self.real(path)
        if self._status(real).type == "link":
            raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path)
        return real

    def status(self, path: str) -> Status | None:
        """None where nothing is. Raises OSError where that cannot be told, as in a folder that may not be read."""
        try:
            return self._status(self._followed(path))
        except (FileNotFoundError, NotADirectoryError):
            return None

    def is_link(self, path: str) -> bool:
        above, name = posixpath.split(path)
        with contextlib.suppress(OSError):
            return self._status(posixpath.normpath(posixpath.join(self.real(above), name))).type == "link"
        return False

    def is_file(self, path: str) -> bool:
        return self._type(path) == "file"

    def is_folder(self, path: str) -> bool:
        return self._type(path) == "folder"

    def _type(self, path: str) -> str:
        with contextlib.suppress(OSError):
            return self._status(self._followed(path)).type
        return ""

    def may_execute(self, path: str) -> bool:
        """As root may. Only the live root knows its user."""
        found = self.status(path)
        return found is not None and (found.type == "folder" or bool(found.mode & 0o111))

    def names(self, folder: str) -> list[str]:
        """Sorted; none if it cannot be listed."""
        return sorted(self._listing(folder))

    def _listing(self, folder: str) -> dict[str, bool]:
        with contextlib.suppress(OSError):
            return self._entries(self._followed(folder))
        return {}

    def walk(self, top: str, skipping: tuple[str, ...] = ()) -> Iterator[tuple[str, list[str]]]:
        """Each folder in order, with the names in it that are no folders. No link below `top` is followed."""
        waiting = [top]
        while waiting:
            folder = waiting.pop()
            entries = self._listing(folder)
            yield folder, sorted(name for name, is_folder in entries.items() if not is_folder)
            below = (posixpath.join(folder, name) for name, is_folder in entries.items() if is_folder)
            waiting += sorted((path for path in below if path not in skipping), reverse=True)

    def glob(self, pattern: str, within: str = "") -> list[str]:
        """The paths that match, sorted, as a shell finds them. `within` is a folder, and no pattern."""
        found = [within or ("/" if pattern.startswith("/") else "")]
        for part in filter(None, pattern.split("/")):
            if re.search(r"[*?[]", part):
                listed = (
                    (folder, name) for folder in found for name in fnmatch.filter(self.names(folder or "."), part)
                )
                found = [posixpath.join(folder, name) for folder, name in listed if name[0] != "." or part[0] == "."]
            else:
                paths = (posixpath.join(folder, part) for folder in found)
                found = [path for path in paths if self._type(path) or self.is_link(path)]
        return sorted(filter(None, found))

    def open(self, path: str) -> IO[bytes]:
        return self._open(self._followed(path))

    def read(self, path: str, limit: int = -1) -> bytes:
        with self.open(path) as file:
            return file.read(limit)

    def text(self, path: str) -> str:
        """A metadata file's text; empty if there is none."""
        with contextlib.suppress(OSError), io.TextIOWrapper(self.open(path), "utf-8-sig", "replace") as file:
            return file.read()
        return ""

    def is_elf(self, path: str) -> bool:
        """Raises OSError if it cannot be read."""
        return self.read(path, 4) == b"\x7fELF"

    def sha256(self, path: str) -> str:
        import hashlib  # which loads OpenSSL

        hasher = hashlib.sha256()
        with self.open(path) as file:
            for block in iter(lambda: file.read(1 << 20), b""):
                hasher.update(block)
        return hasher.hexdigest()

    def scan(self, path: str, reader: Callable[..., T], *arguments: str) -> T:
        """What `reader(data, *arguments)` makes of a file's bytes. It may depend on nothing else.

        Layers keep no large file, but they do keep what the readers in `image/retention.py` made of each.
        """
        with self.mapped(path) as data:
            return reader(data, *arguments)

    @contextlib.contextmanager
    def mapped(self, path: str) -> Iterator[Data]:
        """All of a file, for reading here and there. Raises ValueError if it is empty."""
        with self.open(path) as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            yield data


class Folder(Files):
    """A folder that stands for the root."""

    def __init__(self, root: str, workdir: str = "/") -> None:
        super().__init__(workdir)
        self._root = root.rstrip("/")

    def _status(self, path: str) -> Status:
        return _described(os.lstat(self._root + path))

    def _target(self, link: str) -> str:
        return os.readlink(self._root + link)

    def _entries(self, folder: str) -> dict[str, bool]:
        with os.scandir(self._root + folder) as entries:
            return {entry.name: entry.is_dir(follow_symlinks=False) for entry in entries}

    def _open(self, path: str) -> IO[bytes]:
        return open(self._root + path, "rb")


class LiveRoot(Folder):
    """The root of this process, as its user sees it. The kernel follows the links, which is quicker and exact."""

    def __init__(self) -> None:
        super().__init__("/", os.getcwd())

    def _followed(self, path: str) -> str:
        return path

    def status(self, path: str) -> Status | None:
        try:
            found = os.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        return _described(found)

    def _type(self, path: str) -> str:
        try:
            return _TYPES.get(stat.S_IFMT(os.stat(path).st_mode), "special")
        except (OSError, ValueError):
            return ""

    def may_execute(self, path: str) -> bool:
        return os.access(path, os.X_OK)
