"""What a layer's entries come to under overlayfs, where an engine unpacks each layer by itself into an empty folder."""

from collections.abc import Iterable

from imgkit.image.entries import Entry

_MOST_LINKS = 40


def applied(entries: Iterable[Entry]) -> list[Entry]:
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
