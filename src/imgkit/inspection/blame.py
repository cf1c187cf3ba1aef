"""Which step installed, changed or removed a package, a collective library or a path."""

import contextlib
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase

from imgkit.guest.probe.files import search
from imgkit.image.reader import ImageReader
from imgkit.image.rootfs import Tree
from imgkit.inspection import paths
from imgkit.inspection.history import Event, Moment, replay
from imgkit.inspection.stack_diff import kind_of
from imgkit.size import packages
from imgkit.util import patterns
from imgkit.util.text import some
from imgkit.util.versions import Scheme
from imgkit.vendors import Platforms
from imgkit.vendors.platform import Collective

_SEARCH_SECONDS = 30


@dataclass(frozen=True)
class _Copy:
    """What is installed in one place. `touched` names those of its files that the step wrote or removed."""

    version: str
    touched: list[str]


def blame(opened: ImageReader, name: str, known: Platforms) -> list[Event]:
    """A name that no package has is taken for that of a file."""
    if "/" in name:
        return paths.blame(opened, posixpath.join(opened.image.workdir, name))
    tables = [(each.collective, each.version_order) for each in known.values() if each.collective]
    order: Scheme
    table, order = next(
        (pair for pair in tables if name.lower() == pair[0].name or _is_named(name, pair[0])), (None, "pep440")
    )
    events = opened.settled(lambda: list(_events(opened, _Library(table) if table else _Package(name), order)))
    return events or paths.blame(opened, name)


def _events(opened: ImageReader, subject: "_Package | _Library", order: Scheme) -> Iterator[Event]:
    before: dict[str, _Copy] = {}
    for moment in replay(opened):
        after = subject.copies(moment)
        for where in sorted({*before, *after}):
            old, new = (side[where].version if where in side else None for side in (before, after))
            if old != new:
                scheme = "debian" if where == "dpkg" else "tag" if where == "apk" else order
                yield moment.event("installed" if old is None else kind_of(old, new, scheme), new, where)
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
        for each in self._environments.packages(moment.tree, self._name):
            own = (path for path in packages.files(moment.tree, each) if path in changed)
            copy = _Copy(each.version, [path.removeprefix(each.where + "/") for path in own])
            if other := found.get(each.where):
                copy = _Copy(f"{other.version} and {copy.version}", other.touched + copy.touched)
            found[each.where] = copy
        return found


class _Library:
    def __init__(self, table: Collective) -> None:
        self._table = table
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
            found[folder] = _Copy(version, (found[folder].touched if folder in found else []) + touched)
        return found

    def _version(self, tree: Tree, path: str) -> str | None:
        for pattern, version in self._version_files:
            if fnmatchcase(path, pattern) and (found := patterns.search(version, tree.text(path), _SEARCH_SECONDS)):
                return found.groups[0]
        if self._version_files or not _is_named(path, self._table) or not path.startswith(self._table.under or "/"):
            return None
        with contextlib.suppress(OSError, ValueError):
            if self._table.banner and (banner := tree.scan(path, search, self._table.banner)):
                return banner[1]
        return "sha256:" + tree.sha256(path)[:12]


def _is_named(path: str, table: Collective) -> bool:
    return any(fnmatchcase(posixpath.basename(path), pattern) for pattern in table.files)
