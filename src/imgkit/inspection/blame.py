"""`imgkit blame`: which step installed, changed or removed a package, a collective library or a path."""

import contextlib
import itertools
import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase, translate

from imgkit.guest.probe.files import search
from imgkit.image import rootfs
from imgkit.image.entries import Entry
from imgkit.image.history import brief, groups
from imgkit.image.reader import ImageReader
from imgkit.image.rootfs import Tree
from imgkit.inspection.file_diff import describe, differences, state
from imgkit.inspection.stack_diff import kind_of, scheme_of
from imgkit.size import packages
from imgkit.util import patterns
from imgkit.util.text import size_text, some
from imgkit.util.versions import Scheme
from imgkit.vendors import Platforms
from imgkit.vendors.platform import Collective

_SEARCH_SECONDS = 30


@dataclass(frozen=True)
class Event:
    """`version` is that after the step, and None where the step removed it."""

    step: int
    instruction: str
    action: str
    version: str | None
    where: str
    detail: str = ""


@dataclass(frozen=True)
class Moment:
    """Just after a step. `gone` has what it removed or replaced. `tree` goes on changing with the next."""

    step: int
    instruction: str
    tree: Tree
    added: dict[str, Entry]
    gone: dict[str, Entry]

    def event(self, action: str, version: str | None, where: str, detail: str = "") -> Event:
        return Event(self.step, brief(self.instruction), action, version, where, detail)


def replay(opened: ImageReader) -> Iterator[Moment]:
    tree = opened.empty_tree()
    for number, own in itertools.groupby(opened.steps(), lambda each: each.number):
        parts, first = list(own), len(tree.layers)
        gone = {each.entry.path: each.entry for part in parts for each in tree.add(part.layer) if each.layer < first}
        entries = (each for part in parts for each in rootfs.as_overlay(part.layer.entries))
        written = (each.path for each in entries if each.type not in ("whiteout", "opaque"))
        added = {path: placed.entry for path in written if (placed := tree.at(path))}
        yield Moment(number, parts[0].instruction, tree, added, gone)


def _blame_path(opened: ImageReader, wanted: str) -> list[Event]:
    """`wanted` is an absolute path, or a name in any folder. It may have the wildcards of a shell."""
    subjects = _subjects(opened, "/" + posixpath.normpath(wanted).lstrip("/") if "/" in wanted else wanted)
    events = []
    known: dict[str, Entry] = {}
    for moment in replay(opened):
        inside: dict[str, set[str]] = {}
        for path in (*moment.added, *moment.gone):
            if subject := _outermost(path, subjects):
                inside.setdefault(subject, set()).add(path)
        for subject, below in sorted(inside.items()):
            placed = moment.tree.at(subject)
            if event := _event(moment, subject, known.pop(subject, None), placed and placed.entry, below - {subject}):
                events.append(event)
            known |= {subject: placed.entry} if placed else {}
    return events


def _subjects(opened: ImageReader, wanted: str) -> set[str]:
    """The real paths that it names at any time: a link, and also where that leads."""
    matches = re.compile(translate(wanted)).match
    found, to_links = set[str](), set[str]()
    for moment in replay(opened):
        tree = moment.tree
        if "/" not in wanted:
            named = [path for path in moment.added if matches(posixpath.basename(path))]
        else:
            to_links |= _ways_to(path for path, entry in moment.added.items() if entry.type == "link")
            named = [wanted, *_matching(tree, "/", wanted[1:], to_links | _ways_to(moment.added))]
        for path in named:
            folder, name = posixpath.split(path)
            found |= {each for each in (posixpath.join(tree.real(folder), name), tree.real(path)) if tree.at(each)}
    return found


def _ways_to(paths: Iterable[str]) -> set[str]:
    """With every folder above them."""
    found = set()
    for path in paths:
        while path and path not in found:
            found.add(path)
            path = path.rpartition("/")[0]
    return found


def _matching(tree: Tree, folder: str, pattern: str, ways: set[str]) -> Iterator[str]:
    """Only along `ways`, since a new match is one that the step wrote, or one behind a link."""
    part, _, rest = pattern.partition("/")
    for path in ways.intersection(tree.glob(part, folder)):
        yield from tree.glob(rest, path) if not rest or tree.is_link(path) else _matching(tree, path, rest, ways)


def _outermost(path: str, subjects: set[str]) -> str | None:
    found = "/" if "/" in subjects else None
    while path and found != "/":
        found = path if path in subjects else found
        path = path.rpartition("/")[0]
    return found


def _event(moment: Moment, path: str, old: Entry | None, new: Entry | None, below: set[str]) -> Event | None:
    written, removed = (_files(side[each] for each in below if each in side) for side in (moment.added, moment.gone))
    removed = [each for each in removed if each.path not in moment.added]
    if not new:
        size = sum(each.size for each in (old, *removed) if each)
        kept = f"its {size_text(size)} stay in the layers below" if size else ""
        return moment.event("removed", None, path, kept) if old else None
    by_deed: dict[str, list[Entry]] = {}
    for each in written:
        by_deed.setdefault(_deed(moment.gone.get(each.path), each), []).append(each)
    details = [f"{deed} {_counted(path, files)}" for deed, files in by_deed.items()]
    details += [f"removed {_counted(path, removed)}"] if removed else []
    if not old:
        return moment.event("installed", state(new), path, "; ".join(details) or describe(new))
    if own := differences(old, new):
        details.insert(0, own)
    elif path in moment.gone and new.type != "folder":
        details.append("written again with the same bytes")
    return moment.event("changed", state(new), path, "; ".join(details)) if details else None


def _deed(old: Entry | None, new: Entry) -> str:
    """A layer holds the whole of a file of which its step changed only the mode or the owner."""
    if not old or state(old) != state(new):
        return "wrote"
    parts = (("mode", old.mode != new.mode), ("owner", (old.uid, old.gid) != (new.uid, new.gid)))
    changed = " and ".join(name for name, differs in parts if differs)
    return f"changed the {changed} of" if changed else "wrote"


def _files(entries: Iterable[Entry]) -> list[Entry]:
    return sorted((each for each in entries if each.type != "folder"), key=lambda each: (-each.size, each.path))


def _counted(folder: str, files: list[Entry]) -> str:
    names = some([each.path[len(folder) :].lstrip("/") for each in files], 2)
    return f"{names} ({size_text(sum(each.size for each in files))})"


@dataclass(frozen=True)
class _Copy:
    """What is installed in one place. `touched` names those of its files that the step wrote or removed.

    `first` is the lowest layer of the tree that has one of them.
    """

    version: str
    touched: list[str]
    scheme: Scheme
    first: int | None = None


def blame(opened: ImageReader, name: str, known: Platforms) -> list[Event]:
    """A name that no package has is taken for that of a file."""
    if "/" in name:
        return _blame_path(opened, posixpath.join(opened.image.workdir, name))
    tables = [(each.collective, each.version_order) for each in known.values() if each.collective]
    library = next((pair for pair in tables if name.lower() == pair[0].name or _is_named(name, pair[0])), None)
    events = opened.settled(lambda: list(_events(opened, _Library(*library) if library else _Package(name))))
    return events or _blame_path(opened, name)


def _events(opened: ImageReader, subject: "_Package | _Library") -> Iterator[Event]:
    before: dict[str, _Copy] = {}
    steps, is_repacked = opened.steps(), bool(groups(opened.config()))
    for moment in replay(opened):
        after = subject.copies(moment)
        for where in sorted({*before, *after}):
            old, new = (side[where].version if where in side else None for side in (before, after))
            if old != new:
                scheme = (after.get(where) or before[where]).scheme
                event = moment.event("installed" if old is None else kind_of(old, new, scheme), new, where)
                # A repacked image has only the last copy of a system's database, which lists earlier steps' packages.
                if is_repacked and old is None and (first := after[where].first) is not None:
                    event = replace(event, step=steps[first].number, instruction=brief(steps[first].instruction))
                yield event
            elif after[where].touched:
                yield moment.event("changed", new, where, some(after[where].touched, 2))
        before = after


class _Package:
    def __init__(self, name: str) -> None:
        self._name, self._environments = name, packages.Environments()

    def copies(self, moment: Moment) -> dict[str, _Copy]:
        self._environments.notice(moment.added.values())
        changed = {
            path
            for side in (moment.added, moment.gone)
            for path, entry in side.items()
            if entry.type != "folder" and not path.endswith(".pyc")
        }
        found: dict[str, _Copy] = {}
        for each, paths in self._environments.packages(moment.tree, self._name).items():
            listed = list(packages.placed(moment.tree, paths()))
            own = (path for path in listed if path in changed)
            layers = (each.layer for each in map(moment.tree.at, listed) if each and each.entry.type == "file")
            version, touched = each.version, [path.removeprefix(each.where + "/") for path in own]
            if other := found.get(each.where):
                is_other_arch = each.manager == "rpm" and version == other.version
                version = version if is_other_arch else f"{other.version} and {version}"
                touched = other.touched + touched
            found[each.where] = _Copy(version, touched, scheme_of(each.manager), min(layers, default=None))
        return found


class _Library:
    def __init__(self, table: Collective, scheme: Scheme) -> None:
        self._table, self._scheme = table, scheme
        self._version_files = [(re.sub(r"\$\w+", "*", each.file), each.pattern) for each in table.version if each.file]
        self._versions: dict[str, str] = {}

    def copies(self, moment: Moment) -> dict[str, _Copy]:
        """By folder, since a system package has the version in the file's name."""
        kept = {path: version for path, version in self._versions.items() if path not in moment.gone}
        files = (path for path, entry in moment.added.items() if entry.type == "file")
        written = {path: version for path in files if (version := self._version(moment.tree, path))}
        self._versions = kept | written
        found: dict[str, _Copy] = {}
        for path, version in sorted(self._versions.items()):
            folder, name = posixpath.split(path)
            was, now = moment.gone.get(path), moment.added.get(path)
            touched = [name] if now and (not was or was.sha256 != now.sha256) else []
            found[folder] = _Copy(version, (found[folder].touched if folder in found else []) + touched, self._scheme)
        return found

    def _version(self, tree: Tree, path: str) -> str | None:
        for pattern, version in self._version_files:
            if fnmatchcase(path, pattern) and (found := patterns.search(version, tree.text(path), _SEARCH_SECONDS)):
                return found[1]
        if self._version_files or not _is_named(path, self._table) or not path.startswith(self._table.under or "/"):
            return None
        with contextlib.suppress(OSError, ValueError):
            if self._table.banner and (banner := tree.scan(path, search, self._table.banner)):
                return banner[1]
        return "sha256:" + tree.sha256(path)[:12]


def _is_named(path: str, table: Collective) -> bool:
    return any(fnmatchcase(posixpath.basename(path), pattern) for pattern in table.files)
