"""Divides what differs between two images into changes: the base, the recipe, each package, and other files."""

from dataclasses import dataclass, field
from typing import Literal

from imgkit.guest.probe.pkgdb import Package
from imgkit.image import bytecode
from imgkit.image.entries import Entry
from imgkit.registry import labels
from imgkit.repack.contents import Contents
from imgkit.size.folders import folder_of

Kind = Literal["base", "recipe", "python", "conda", "system", "files", "settings"]
BASE, RECIPE, SETTINGS = "the base", "the recipe", "the image's settings"


@dataclass
class Change:
    """`old` and `new` are a package on each side. `inside` names the packages that moved with the base."""

    name: str
    kind: Kind
    before: str | None = None
    after: str | None = None
    old: Package | None = None
    new: Package | None = None
    paths: set[str] = field(default_factory=set)
    has_settings: bool = False
    shares_files_with: set[str] = field(default_factory=set)
    inside: set[str] = field(default_factory=set)

    @property
    def key(self) -> str:
        return f"{self.kind} {self.name}"


class Side:
    def __init__(self, contents: Contents) -> None:
        image = contents.opened.image
        self.contents, self.image = contents, image
        self.base_layers = labels.base_layers(image.labels, len(image.layers)) or 0
        self.entries = {each.entry.path: each.entry for each in contents.tree}
        self.packages = {(each.kind, each.name): each for each in reversed(contents.ownership.packages)}
        self.settings = (image.env, image.entrypoint, image.cmd, image.user, image.workdir, image.more)

    def is_bases(self, path: str) -> bool:
        """True too of what it does not have."""
        placed = self.contents.tree.at(path)
        return not placed or self.contents.position_of(placed) < self.base_layers

    def is_bases_package(self, package: Package | None) -> bool:
        placed = self.contents.installers.get(package) if package else None
        return not placed or self.contents.position_of(placed) < self.base_layers


def between(good: Side, bad: Side) -> list[Change]:
    """The base and the recipe come first."""
    changes = _Changes(good, bad)
    differing = {path for path in good.entries.keys() | bad.entries.keys() if _differs(good, bad, path)}
    for path in sorted(differing):
        if not bytecode.source_of(path):
            changes.of(path).paths.add(path)
    by_path = {path: change for change in changes.found.values() for path in change.paths}
    for path in {*good.entries, *bad.entries}:
        if (source := bytecode.source_of(path)) and source in by_path:
            by_path[source].paths.add(path)
    if good.settings != bad.settings:
        changes.of_settings().has_settings = True
    return sorted(changes.found.values(), key=lambda each: (each.kind not in ("base", "recipe"), each.key))


def _differs(good: Side, bad: Side, path: str) -> bool:
    """A folder that came or went with something in it is told by that."""
    old, new = good.entries.get(path), bad.entries.get(path)
    if old and new:
        return _state(old) != _state(new)
    side = good if old else bad
    return side.entries[path].type != "folder" or not (side.contents.tree.names(path) or path.endswith("/__pycache__"))


def _state(entry: Entry) -> tuple[object, ...]:
    return entry.type, entry.sha256 or entry.link, entry.mode, entry.uid, entry.gid, entry.device, entry.xattrs


def _version(package: Package | None, other: Package | None) -> str | None:
    """With conda's build, where only that tells them apart."""
    is_rebuilt = package and other and package.version == other.version and package.build != other.build
    return package and package.version + f" {package.build}" * bool(is_rebuilt)


class _Changes:
    def __init__(self, good: Side, bad: Side) -> None:
        self._sides, self.found = (good, bad), dict[str, Change]()
        inputs = self._labels(labels.INPUT)
        self._recipe = Change(RECIPE, "recipe", *inputs) if all(inputs) and inputs[0] != inputs[1] else None
        self._base = Change(BASE, "base", *self._labels(labels.OCI + "base.digest"))

    def _labels(self, name: str) -> tuple[str | None, str | None]:
        good, bad = self._sides
        return good.image.labels.get(name), bad.image.labels.get(name)

    def _kept(self, change: Change) -> Change:
        return self.found.setdefault(change.key, change)

    def of_settings(self) -> Change:
        return self._kept(self._recipe or self.found.get(self._base.key) or Change(SETTINGS, "settings"))

    def of(self, path: str) -> Change:
        owners = (side.contents.ownership.of(path) for side in reversed(self._sides) if _is_leaf(side, path))
        moved = list(filter(None, (self._of_package(each, path) for each in owners if each)))
        if moved:
            moved[0].shares_files_with |= {each.key for each in moved}
            return moved[0]
        if all(side.is_bases(path) for side in self._sides):
            return self._kept(self._base)
        return self._kept(self._recipe or Change(folder_of(path) if folder_of(path) != "/" else path, "files"))

    def _of_package(self, package: Package, path: str) -> Change | None:
        """None for a file that the recipe has changed in a package that stayed."""
        good, bad = self._sides
        old, new = (side.packages.get((package.kind, package.name)) for side in self._sides)
        before, after = _version(old, new), _version(new, old)
        if before != after and good.is_bases_package(old) and bad.is_bases_package(new):
            self._base.inside.add(f"{package.name} {before or 'none'} -> {after or 'none'}")
            return self._kept(self._base)
        is_relocated = old and new and old.where != new.where
        if before == after and not is_relocated and (self._recipe or (good.is_bases(path) and bad.is_bases(path))):
            return None
        return self._kept(Change(package.name, package.kind, before, after, old, new))


def _is_leaf(side: Side, path: str) -> bool:
    return path in side.entries and side.entries[path].type != "folder"
