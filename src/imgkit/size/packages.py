"""Every package in an image, in any environment, and the files that each lists as its own."""

import contextlib
import csv
import json
import posixpath
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from imgkit.facts.size import PartKind
from imgkit.guest.probe import distributions, owners
from imgkit.guest.probe.view import Python, View
from imgkit.image.entries import Entry
from imgkit.image.rootfs import Tree

_METADATA = re.compile(r"(.*?)/[^/]+\.(?:dist|egg)-info(?:/|$)")
_CONDA = re.compile(r"(.+)-([^-]+)-[^-]+\.json")
_DPKG_LISTS, _APK = "/var/lib/dpkg/info", "/lib/apk/db/installed"
_BYTECODE = re.compile(r"/__pycache__(/[^/.]+)\.[^/]+\.pyc$")


class Package(NamedTuple):
    """`where` is the folder of its environment, or dpkg or apk. `record` is where its files are listed."""

    name: str
    version: str
    kind: PartKind
    where: str
    record: str


class Environments:
    """The folders that hold packages, in the layers that it has been shown."""

    def __init__(self) -> None:
        self._sites: set[str] = set()
        self._prefixes: set[str] = set()

    def notice(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            if "-info" in entry.path and (found := _METADATA.match(entry.path)):
                self._sites.add(found[1] or "/")
            elif "/conda-meta/" in entry.path:
                self._prefixes.add(entry.path.partition("/conda-meta/")[0] or "/")

    def packages(self, tree: Tree, name: str = "") -> list[Package]:
        """All, or those of that name. A package comes before any that it carries inside itself."""
        sites = tuple(sorted(self._sites, key=lambda site: (len(site), site)))
        found = [
            Package(each.name, each.version, "python", posixpath.dirname(each.folder), each.folder)
            for each in distributions.installed(_view(tree, sites), name)
        ]
        others = (*self._of_conda(tree), *_of_dpkg(tree), *_of_apk(tree))
        return found + [each for each in others if name.lower() in ("", each.name.lower())]

    def _of_conda(self, tree: Tree) -> Iterator[Package]:
        for prefix in sorted(self._prefixes):
            records = posixpath.join(prefix, "conda-meta")
            for found in filter(None, map(_CONDA.fullmatch, tree.names(records))):
                yield Package(found[1], found[2], "conda", prefix, f"{records}/{found[0]}")


def _view(tree: Tree, sites: tuple[str, ...] = ()) -> View:
    return View(tree, {}, Python("", sites, "", ()))


def _of_dpkg(tree: Tree) -> Iterator[Package]:
    lists: dict[str, list[str]] = {}
    for name in tree.names(_DPKG_LISTS):
        if name.endswith(".list"):
            lists.setdefault(name.removesuffix(".list").partition(":")[0], []).append(f"{_DPKG_LISTS}/{name}")
    for name, version in owners.dpkg_versions(tree.text(owners.DPKG_STATUS)).items():
        yield Package(name, version, "system", "dpkg", "\n".join(lists.get(name, ())))


def _of_apk(tree: Tree) -> Iterator[Package]:
    for record in tree.text(_APK).split("\n\n"):
        if name := distributions.header(record, "P"):
            yield Package(name, distributions.header(record, "V"), "system", "apk", record)


def files(tree: Tree, package: Package) -> Iterator[str]:
    """What it lists, with no link above the last part of a path. Some may be gone."""
    folders: dict[str, str] = {}
    for path in _listed(tree, package):
        folder, _, name = path.rpartition("/")
        if folder not in folders:
            folders[folder] = tree.real(folder or "/").rstrip("/")
        yield f"{folders[folder]}/{name}"


def _listed(tree: Tree, package: Package) -> Iterable[str]:
    if package.where == "dpkg":
        return (path for listing in package.record.splitlines() for path in tree.text(listing).splitlines())
    if package.where == "apk":
        folders = (part.split("\n") for part in package.record.split("\nF:")[1:])
        return (f"/{lines[0]}/{line[2:]}" for lines in folders for line in lines if line.startswith("R:"))
    # A damaged list leaves its files to be counted by folder.
    with contextlib.suppress(ValueError, TypeError, KeyError, RecursionError, csv.Error):
        if package.kind == "conda":
            return [posixpath.join(package.where, path) for path in json.loads(tree.text(package.record))["files"]]
        of_egg = tree.text(f"{package.record}/installed-files.txt").splitlines()
        recorded = distributions.recorded(_view(tree), package.record)
        # Its metadata is its own, also where its installer did not list that.
        inside = (posixpath.join(package.record, path) for path in (*of_egg, *tree.names(package.record)))
        return dict.fromkeys([*recorded, *map(posixpath.normpath, inside)])
    return ()


class Ownership:
    """Which package each file of a tree came with. Those whose environment is `ignored` own nothing."""

    def __init__(self, tree: Tree, ignored: re.Pattern[str] | None = None) -> None:
        environments = Environments()
        environments.notice(placed.entry for placed in tree)
        self.packages = [
            each for each in environments.packages(tree) if not (ignored and ignored.match(each.where + "/"))
        ]
        self._owners = {path: each for each in reversed(self.packages) for path in files(tree, each)}

    def of(self, path: str) -> Package | None:
        """Bytecode that was compiled later goes with its source."""
        found = self._owners.get(path)
        return found or (self._owners.get(_BYTECODE.sub(r"\1.py", path)) if path.endswith(".pyc") else None)
