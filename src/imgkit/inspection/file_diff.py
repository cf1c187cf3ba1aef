"""What changed in the files of two images: their GPU code by package, and the rest by folder."""

import posixpath
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from imgkit.image.entries import Entry
from imgkit.image.reader import ImageReader
from imgkit.inspection.stack_diff import Change, Kind, kind_of
from imgkit.size import folders, gpu
from imgkit.size.packages import Ownership
from imgkit.size.waste import CACHE
from imgkit.util.text import size_text, some

FILES, _OF_PACKAGES, _BYTECODE = "files", "of changed packages", "bytecode"


class Side:
    def __init__(self, opened: ImageReader) -> None:
        self._tree = opened.tree()
        self.entries = {each.entry.path: each.entry for each in self._tree}
        self.ownership = opened.settled(lambda: Ownership(self._tree, CACHE))

    @cached_property
    def versions(self) -> set[tuple[str, ...]]:
        return {each[:4] for each in self.ownership.packages}

    def has_anything_in(self, folder: str) -> bool:
        return bool(self._tree.names(folder))

    def real(self, path: str) -> str:
        return self._tree.real(path)

    def gpu_targets(self) -> dict[str, set[str]]:
        """By package, or by folder for the files that none owns."""
        found: dict[str, set[str]] = {}
        for path, entry in self.entries.items():
            if entry.size and (code := gpu.by_target(self._tree, entry, path)) and not CACHE.match(path):
                owner = self.ownership.of(path)
                found.setdefault(owner.name if owner else folders.folder_of(path), set()).update(dict(code))
        return found


@dataclass(frozen=True)
class _Pair:
    path: str
    old: Entry | None
    new: Entry | None

    @property
    def kind(self) -> Kind:
        return "added" if not self.old else "changed" if self.new else "removed"

    @property
    def weight(self) -> int:
        return max(each.size for each in (self.old, self.new) if each)


def gpu_changes(old: Side, new: Side) -> Iterator[Change]:
    before, after = old.gpu_targets(), new.gpu_targets()
    for name in sorted({*before, *after}):
        was, now = before.get(name, set()), after.get(name, set())
        if was != now:
            moved = (f"{verb} {_listed(part)}" for verb, part in (("loses", was - now), ("gains", now - was)) if part)
            sides = _listed(was) or None, _listed(now) or None
            yield Change(kind_of(*sides, None), "gpu code", name, *sides, "; ".join(moved) if was and now else "")


def _listed(targets: set[str]) -> str:
    return " ".join(sorted(targets, key=lambda each: (each.startswith("compute"), len(each.rstrip("af")), each)))


def by_folder(old: Side, new: Side) -> list[Change]:
    """What a package's new version explains, and compiled Python, would bury the rest. So each is one change."""
    groups: dict[str, list[_Pair]] = {}
    moved: dict[str, None] = {}
    for pair in _pairs(old, new):
        owners = [
            owner
            for side, other, entry in ((old, new, pair.old), (new, old, pair.new))
            if entry and (owner := side.ownership.of(pair.path)) and owner[:4] not in other.versions
        ]
        moved |= dict.fromkeys(each.name for each in owners)
        is_bytecode = pair.path.endswith(".pyc") and "/__pycache__/" in pair.path
        group = _OF_PACKAGES if owners else _BYTECODE if is_bytecode else folders.folder_of(pair.path)
        groups.setdefault(group, []).append(pair)
    folded = {name: groups.pop(name) for name in (_OF_PACKAGES, _BYTECODE) if name in groups}
    changes = [_of_one(pairs[0]) if len(pairs) == 1 else _of_folder(pairs) for pairs in groups.values()]
    return sorted(changes, key=lambda each: each.name) + [
        _of_many(name, pairs, sorted(moved) if name == _OF_PACKAGES else []) for name, pairs in folded.items()
    ]


def under(old: Side, new: Side, path: str) -> list[Change]:
    """Each file by itself."""
    tops = tuple(side.real(path).rstrip("/") + "/" for side in (old, new))
    return [_of_one(pair) for pair in _pairs(old, new) if f"{pair.path}/".startswith(tops)]


def _pairs(old: Side, new: Side) -> Iterator[_Pair]:
    """A folder that came or went with something in it is told by that."""
    for path in sorted({*old.entries, *new.entries}):
        was, now = old.entries.get(path), new.entries.get(path)
        if was and now:
            differs = was != now and bool(differences(was, now))
        else:
            side = old if was else new
            differs = side.entries[path].type != "folder" or not side.has_anything_in(path)
        if differs:
            yield _Pair(path, was, now)


def _of_one(pair: _Pair) -> Change:
    before, after = (each and describe(each) for each in (pair.old, pair.new))
    detail = differences(pair.old, pair.new) if pair.old and pair.new else ""
    return Change(pair.kind, FILES, pair.path, before, after, detail)


def _of_folder(pairs: list[_Pair]) -> Change:
    folder = folders.common([pair.path for pair in pairs])
    # What is there on both sides is the likelier surprise.
    first = sorted(pairs, key=lambda pair: (pair.kind != "changed", -pair.weight, pair.path))
    return _of_many(folder, pairs, [posixpath.relpath(pair.path, folder) for pair in first])


def _of_many(name: str, pairs: list[_Pair], names: list[str]) -> Change:
    kinds = Counter(pair.kind for pair in pairs)
    sides = ([each.old for each in pairs if each.old], [each.new for each in pairs if each.new])
    before, after = (size_text(sum(each.size for each in side)) if side else None for side in sides)
    counts = ", ".join(f"{kinds[kind]:,} {kind}" for kind in ("changed", "added", "removed") if kind in kinds)
    detail = f"{counts} ({' -> '.join(filter(None, (before, after)))})" + (f": {some(names, 3)}" if names else "")
    return Change(kind_of(before, after, None), FILES, name, before, after, detail)


def state(entry: Entry) -> str:
    """In the place of a version."""
    return {"file": f"sha256:{entry.sha256[:12]}", "link": f"link to {entry.link}"}.get(entry.type, entry.type)


def describe(entry: Entry) -> str:
    what = size_text(entry.size) if entry.type == "file" else state(entry)
    return what if entry.type == "link" else f"{what}, mode {entry.mode:o}, owner {entry.uid}:{entry.gid}"


def differences(old: Entry, new: Entry) -> str:
    """Empty where a container would see none but the time."""
    if old.type != new.type or old.type == "link":
        return f"{describe(old)} -> {describe(new)}" if state(old) != state(new) else ""
    parts = (
        (old.sha256 != new.sha256, f"contents ({size_text(old.size)} -> {size_text(new.size)})"),
        (old.mode != new.mode, f"mode {old.mode:o} -> {new.mode:o}"),
        ((old.uid, old.gid) != (new.uid, new.gid), f"owner {old.uid}:{old.gid} -> {new.uid}:{new.gid}"),
    )
    return ", ".join(text for differs, text in parts if differs)
