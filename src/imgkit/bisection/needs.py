"""Which changes must be in with another, so that no mix fails only because its packages do not suit each other."""

import contextlib
import json
from collections.abc import Iterator, Sequence

from packaging.requirements import Requirement

from imgkit.bisection.changes import Change, Side
from imgkit.guest.probe import distributions
from imgkit.guest.probe.pkgdb import Package
from imgkit.guest.probe.view import Python, View
from imgkit.guest.support import canonical

_Pair = tuple[Change, Change]


def among(changes: Sequence[Change], good: Side, bad: Side) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {each.key: set() for each in changes}
    pairs = (*_of_python(changes, good, bad), *_of_others(changes, good, bad), *_inseparable(changes))
    for change, needed in pairs:
        found[change.key].add(needed.key)
    return found


def _of_python(changes: Sequence[Change], good: Side, bad: Side) -> Iterator[_Pair]:
    """A new release may need another's new one. An old release may not do with it, and so must move too."""
    moved = {each.name: each for each in changes if each.kind == "python"}
    for change in moved.values():
        for wanted in _requirements(bad, change.new):
            if (other := moved.get(canonical(wanted.name))) and _suits(wanted, other.new) > _suits(wanted, other.old):
                yield change, other
        for wanted in _requirements(good, change.old):
            if (other := moved.get(canonical(wanted.name))) and _suits(wanted, other.old) > _suits(wanted, other.new):
                yield other, change


def _requirements(side: Side, package: Package | None) -> Iterator[Requirement]:
    """Markers are not evaluated: a requirement counts by what it says of a package that is installed."""
    view = View(side.contents.tree, {}, Python("", (), "", ()))
    for line in distributions.requirements(view, package.metadata) if package else ():
        with contextlib.suppress(ValueError):
            yield Requirement(line)


def _suits(wanted: Requirement, package: Package | None) -> bool:
    with contextlib.suppress(ValueError):
        return package is not None and wanted.specifier.contains(package.version, prereleases=True)
    return True


def _of_others(changes: Sequence[Change], good: Side, bad: Side) -> Iterator[_Pair]:
    """Compiled packages are built on the base, and may need any that was added, or have needed any that went."""
    base = [each for each in changes if each.kind == "base"]
    for kind in ("system", "conda"):
        own = [each for each in changes if each.kind == kind]
        for change in own:
            yield from ((change, each) for each in base if kind == "system")
            yield from ((change, each) for each in own if change.old and change.new and not each.old)
            yield from ((change, each) for each in own if not change.new and each.old and each.new)
            yield from ((change, each) for each in own if kind == "system" and _source(each) == _source(change))
            pinned, was_pinned = _pinned(bad, change.new), _pinned(good, change.old)
            yield from ((change, each) for each in own if each.new and each.new.version in pinned.get(each.name, ""))
            yield from (
                (each, change) for each in own if each.old and each.old.version in was_pinned.get(each.name, "")
            )


def _source(change: Change) -> str:
    package = change.new or change.old
    return (package.source.partition(" ")[0] if package else "") or change.name


def _pinned(side: Side, package: Package | None) -> dict[str, str]:
    """What a conda package asks of each of its dependencies."""
    with contextlib.suppress(ValueError, KeyError, TypeError, AttributeError):
        if package and package.kind == "conda":
            path = f"{package.where}/conda-meta/{package.name}-{package.version}-{package.build}.json"
            return dict(each.partition(" ")[::2] for each in json.loads(side.contents.tree.text(path))["depends"])
    return {}


def _inseparable(changes: Sequence[Change]) -> Iterator[_Pair]:
    """Those that hold one file in turn, and a new Python with all that moved to its folder."""
    by_key = {each.key: each for each in changes}
    tied = [(each, by_key[key]) for each in changes for key in each.shares_files_with]
    if relocated := [each for each in changes if each.old and each.new and each.old.where != each.new.where]:
        pythons = (each for each in changes if each.kind == "base" or (each.kind != "python" and "python" in each.name))
        tied += [(relocated[0], each) for each in (*relocated, *pythons)]
    for one, other in tied:
        yield from ((one, other), (other, one))
