"""Layers laid over each other as overlayfs does it, as the files that a container would see."""

import contextlib
import errno
import io
import os
from collections.abc import Callable, Iterable, Iterator
from typing import IO, NamedTuple, TypeVar

from imgkit.guest.probe.accounts import EXECUTE, Account, account
from imgkit.guest.probe.files import Data, Files, Status
from imgkit.image.entries import Entry
from imgkit.image.layer_index import Layer, UnkeptError

_MOST_LINKS = 40
T = TypeVar("T")


def as_overlay(entries: Iterable[Entry]) -> list[Entry]:
    """The entries that have an effect, each at the path where it lands. Only the layer's own links lead anywhere.

    overlayfs ignores an opaque marker at the root. A folder takes the place of an earlier whiteout of its name, and so
    merges with the lower one.
    """
    links, found = _Links(), list[Entry]()
    whiteouts: dict[str, int] = {}
    undone: set[int] = set()
    for entry in entries:
        path = links.folder(entry.path.rstrip("/")) if entry.type == "opaque" else links.path(entry.path)
        if path in ("", "/"):
            continue
        if entry.type == "hardlink":
            entry = entry._replace(link=links.path(entry.link))
        if entry.type == "whiteout":
            whiteouts[path] = len(found)
        elif entry.type != "opaque":
            links.put(path, entry)
            if entry.type == "folder" and path in whiteouts:
                undone.add(whiteouts[path])
        found.append(entry if path == entry.path else entry._replace(path=path))
    return [entry for number, entry in enumerate(found) if number not in undone] if undone else found


class _Links:
    """The symbolic links that have been unpacked so far. The root is the empty path."""

    def __init__(self) -> None:
        self._targets: dict[str, str] = {}
        self._folders = {""}

    def put(self, path: str, entry: Entry) -> None:
        if entry.type != "folder" and path in self._folders:  # which removes all that was below it
            self._folders = {each for each in self._folders if not f"{each}/".startswith(f"{path}/")}
            self._targets = {each: to for each, to in self._targets.items() if not each.startswith(f"{path}/")}
        target = self._targets.get(entry.link) if entry.type == "hardlink" else entry.link
        if target:
            self._targets[path] = target
        else:
            self._targets.pop(path, None)

    def path(self, path: str) -> str:
        """With no link above its last part."""
        folder, _, name = path.rpartition("/")
        return path if folder in self._folders else f"{self.folder(folder)}/{name}"

    def folder(self, folder: str) -> str:
        found, names, left = "", folder.split("/")[::-1], _MOST_LINKS
        while names:
            if (name := names.pop()) == "..":
                found = found.rpartition("/")[0]
            elif left and (target := self._targets.get(f"{found}/{name}")):
                found, left = "" if target[0] == "/" else found, left - 1
                names += target.split("/")[::-1]
            elif name not in ("", "."):
                self._folders.add(found := f"{found}/{name}")
        return found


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
        # While a layer is added, the names of one file share a list that holds its last hard link.
        self._links: dict[str, list[Entry]] = {}

    def add(self, layer: Layer) -> list[Placed]:
        """Lays the next layer on top, and returns all that it removed or replaced."""
        gone: list[Placed] = []
        self.layers.append(layer)
        entries = as_overlay(layer.entries)
        # These act only on the layers below, wherever they stand in their own.
        for entry in entries:
            if entry.type == "whiteout":
                self._remove(entry.path, gone)
            elif entry.type == "opaque":
                for name in list(self._folders.get(entry.path, ())):
                    self._remove(f"{entry.path}/{name}", gone)
        for entry in entries:
            folder = entry.path if entry.type == "opaque" else entry.path.rpartition("/")[0]
            if folder not in self._folders:
                self._make(folder, gone)
            if entry.type == "hardlink":
                self._link(entry, gone)
            elif entry.type not in ("whiteout", "opaque"):
                self._place(entry, gone)
        self._settle_links()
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

    def _place(self, entry: Entry, gone: list[Placed]) -> None:
        folder, _, name = entry.path.rpartition("/")
        if name in self._folders[folder] and not (entry.type == "folder" and entry.path in self._folders):
            self._remove(entry.path, gone)
        self._folders[folder][name] = Placed(entry, len(self.layers) - 1)
        if entry.type == "folder":
            self._folders.setdefault(entry.path, {})

    def _make(self, folder: str, gone: list[Placed]) -> None:
        """A folder that a layer only implies hides a lower layer's link or file of that name."""
        made = ""
        for name in folder.split("/")[1:]:
            if (made := f"{made}/{name}") not in self._folders:
                self._place(Entry(made, "folder", 0o755), gone)

    def _link(self, link: Entry, gone: list[Placed]) -> None:
        """The mode and the owner in a hard link's header become those of all the file's names."""
        shared = self.at(link.link)
        if not shared or shared.entry.type == "folder" or link.link == link.path:
            return
        file = shared.entry
        self._holders.setdefault(file.sha256, shared.layer)
        headers = self._links.setdefault(file.path, [])
        headers[:] = [link]
        self._place(file._replace(path=link.path, link=file.link or file.path), gone)
        self._links[link.path] = headers

    def _settle_links(self) -> None:
        for path, [header] in self._links.items():
            folder, _, name = path.rpartition("/")
            entry, layer = self._folders[folder][name]
            mode = entry.mode if entry.type == "link" else header.mode
            self._folders[folder][name] = Placed(entry._replace(mode=mode, uid=header.uid, gid=header.gid), layer)
        self._links.clear()

    def _remove(self, path: str, gone: list[Placed]) -> None:
        folder, _, name = path.rpartition("/")
        waiting = list(filter(None, [self._folders.get(folder, {}).pop(name, None)]))
        while waiting:
            gone.append(waiting.pop())
            self._links.pop(gone[-1].entry.path, None)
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
