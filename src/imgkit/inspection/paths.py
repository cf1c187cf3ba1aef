"""Which step added, changed or removed a file or a folder, also where a later step deleted it."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from fnmatch import translate

from imgkit.image.entries import Entry
from imgkit.image.reader import ImageReader
from imgkit.image.rootfs import Tree
from imgkit.inspection.file_diff import describe, differences, state
from imgkit.inspection.history import Event, Moment, replay
from imgkit.util.text import size_text, some


def blame(opened: ImageReader, wanted: str) -> list[Event]:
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
