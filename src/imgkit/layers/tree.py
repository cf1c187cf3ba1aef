"""Layers laid over each other, as the files that a container would see."""

import contextlib
import errno
import io
import os
from collections.abc import Callable, Iterator
from typing import IO, NamedTuple, TypeVar

from imgkit.guest.probe.accounts import EXECUTE, Account, account
from imgkit.guest.probe.files import Data, Files, Status
from imgkit.layers.entries import Entry
from imgkit.layers.layer import Layer, UnkeptError

T = TypeVar("T")


class Placed(NamedTuple):
    """`layer` counts from 0. A hard link is a file here, whose `link` is the path that holds its bytes."""

    entry: Entry
    layer: int


Fetch = Callable[[Layer, Entry], IO[bytes]]
_ROOT = Placed(Entry("/", "folder", 0o755), 0)


class Tree(Files):
    """Starts empty. `fetch` gives a file that was not kept, and `user` is the one for whom `may_execute` answers."""

    def __init__(self, fetch: Fetch, workdir: str = "/", user: str = "") -> None:
        super().__init__(workdir)
        self.layers: list[Layer] = []
        self._fetch, self._user = fetch, user
        self._account: Account | None = None
        self._folders: dict[str, dict[str, Placed]] = {"": {}}
        self._holders: dict[str, int] = {}

    def add(self, layer: Layer) -> list[Placed]:
        """Lays the next layer on top, and returns all that it removed or replaced."""
        gone: list[Placed] = []
        self.layers.append(layer)
        # These act only on the layers below, wherever they stand in their own.
        for entry in layer.entries:
            if entry.type == "whiteout":
                self._remove(entry.path, gone)
            elif entry.type == "opaque":
                for name in list(self._folders.get(entry.path.rstrip("/"), ())):
                    self._remove(f"{entry.path.rstrip('/')}/{name}", gone)
        for entry in layer.entries:
            if entry.type not in ("whiteout", "opaque") and entry.path != "/":
                self._place(entry, len(self.layers) - 1, gone)
        self._real.clear()
        self._account = None
        return gone

    def at(self, path: str) -> Placed | None:
        """What is at a path that has no link above its last part, as `real` gives one."""
        folder, _, name = path.rpartition("/")
        return _ROOT if path == "/" else self._folders.get(folder, {}).get(name)

    def __iter__(self) -> Iterator[Placed]:
        """Everything, in no order."""
        return (placed for names in self._folders.values() for placed in names.values())

    def _place(self, entry: Entry, layer: int, gone: list[Placed]) -> None:
        folder, _, name = entry.path.rpartition("/")
        if folder not in self._folders:
            folder = self._make(folder, layer, gone)
            entry = entry._replace(path=f"{folder}/{name}")
        if entry.type == "hardlink":
            shared = self.at(entry.link)
            if not shared or shared.entry.type == "folder":
                return
            self._holders.setdefault(shared.entry.sha256, shared.layer)
            entry = shared.entry._replace(path=entry.path, link=shared.entry.link or shared.entry.path)
        if name in self._folders[folder] and not (entry.type == "folder" and entry.path in self._folders):
            self._remove(entry.path, gone)
        self._folders[folder][name] = Placed(entry, layer)
        if entry.type == "folder":
            self._folders.setdefault(entry.path, {})

    def _make(self, folder: str, layer: int, gone: list[Placed]) -> str:
        """A layer is unpacked by itself, so only its own links lead anywhere. A lower one is hidden by a folder."""
        made = ""
        for name in folder.split("/")[1:]:
            made = f"{made}/{name}"
            if (found := self.at(made)) and found.entry.type == "link" and found.layer == layer:
                self._real.clear()
                if (real := self.real(made).rstrip("/")) in self._folders:
                    made = real
            if made not in self._folders:
                self._place(Entry(made, "folder", 0o755), layer, gone)
        return made

    def _remove(self, path: str, gone: list[Placed]) -> None:
        folder, _, name = path.rpartition("/")
        waiting = list(filter(None, [self._folders.get(folder, {}).pop(name, None)]))
        while waiting:
            gone.append(waiting.pop())
            waiting += self._folders.pop(gone[-1].entry.path, {}).values()

    def _found(self, path: str) -> Placed:
        if not (found := self.at(path)):
            raise FileNotFoundError(errno.ENOENT, "No such file or directory", path)
        return found

    def _status(self, path: str) -> Status:
        entry = self._found(path).entry
        return Status(entry.type, entry.mode, entry.size, entry.uid, entry.gid)

    def _target(self, link: str) -> str:
        return self._found(link).entry.link

    def _entries(self, folder: str) -> dict[str, bool]:
        return {name: each.entry.type == "folder" for name, each in self._folders.get(folder.rstrip("/"), {}).items()}

    def _content(self, path: str) -> tuple[Layer, Entry]:
        entry, layer = self._found(self._followed(path))
        if entry.type != "file":
            code = errno.EISDIR if entry.type == "folder" else errno.EINVAL
            raise OSError(code, os.strerror(code), path)
        return self.layers[self._holders[entry.sha256] if entry.link else layer], entry

    def _open(self, path: str) -> IO[bytes]:
        layer, entry = self._content(path)
        start = layer.start(entry)
        return io.BytesIO(start) if len(start) == entry.size else self._fetch(layer, entry)

    def read(self, path: str, limit: int = -1) -> bytes:
        layer, entry = self._content(path)
        start = layer.start(entry) if limit >= 0 else b""
        return start[:limit] if 0 <= limit <= len(start) else super().read(path, limit)

    def is_elf(self, path: str) -> bool:
        return self._content(path)[1].is_elf

    def sha256(self, path: str) -> str:
        return self._content(path)[1].sha256

    def scan(self, path: str, reader: Callable[..., T], *arguments: str) -> T:
        layer, entry = self._content(path)
        with contextlib.suppress(UnkeptError):
            return layer.scanned(entry, reader, *arguments)
        return super().scan(path, reader, *arguments)

    @contextlib.contextmanager
    def mapped(self, path: str) -> Iterator[Data]:
        layer, entry = self._content(path)
        if entry.size and len(start := layer.start(entry)) == entry.size:
            yield start
        elif not entry.size:
            raise ValueError(f"{path} is empty")
        else:
            with super().mapped(path) as data:
                yield data

    def may_execute(self, path: str) -> bool:
        self._account = self._account or account(self, self._user)
        return (found := self.status(path)) is not None and self._account.may(EXECUTE, found)
