"""Every package in an image, in any environment, and which of them each file came with."""

import re
from collections.abc import Iterable, Iterator

from imgkit.guest.probe import pkgdb
from imgkit.guest.probe.pkgdb import Database, Package
from imgkit.guest.probe.view import Python, View
from imgkit.image.entries import Entry
from imgkit.image.rootfs import Tree

_METADATA = re.compile(r"(.*?)/[^/]+\.(?:dist|egg)-info(?:/|$)")
_BYTECODE = re.compile(r"/__pycache__(/[^/.]+)\.[^/]+\.pyc$")


class Environments:
    """The folders that hold packages, in the layers that it has been shown."""

    def __init__(self) -> None:
        self._sites: set[str] = set()
        self._prefixes: set[str] = set()

    def notice(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            if "-info" in entry.path and (found := _METADATA.match(entry.path)):
                self._sites.add(found[1] or "/")
            elif prefix := pkgdb.conda.prefix_of(entry.path):
                self._prefixes.add(prefix)

    def packages(self, tree: Tree, name: str = "") -> Database:
        """All, or those of that name. A package comes before any that it carries inside itself."""
        sites = tuple(sorted(self._sites, key=lambda site: (len(site), site)))
        found = pkgdb.python.read(View(tree, {}, Python("", sites, "", ())), name)
        for prefix in sorted(self._prefixes):
            found |= pkgdb.conda.read(tree, prefix, name)
        system = pkgdb.system(tree).items()
        return found | {each: paths for each, paths in system if name.lower() in ("", each.name.lower())}


def placed(tree: Tree, paths: Iterable[str]) -> Iterator[str]:
    """Each with no link above its last part."""
    folders: dict[str, str] = {}
    for path in paths:
        folder, _, name = path.rpartition("/")
        if folder not in folders:
            folders[folder] = tree.real(folder or "/").rstrip("/")
        yield f"{folders[folder]}/{name}"


class Ownership:
    """Which package each file of a tree came with. Those whose environment is `ignored` own nothing."""

    def __init__(self, tree: Tree, ignored: re.Pattern[str] | None = None) -> None:
        environments = Environments()
        environments.notice(each.entry for each in tree)
        database = environments.packages(tree)
        self.packages = [each for each in database if not (ignored and ignored.match(each.where + "/"))]
        self._owners = {path: each for each in reversed(self.packages) for path in placed(tree, database[each]())}

    def of(self, path: str) -> Package | None:
        """Bytecode that was compiled later goes with its source."""
        found = self._owners.get(path)
        return found or (self._owners.get(_BYTECODE.sub(r"\1.py", path)) if path.endswith(".pyc") else None)
