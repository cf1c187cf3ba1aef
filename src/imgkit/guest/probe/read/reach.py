"""The files and requirements that some packages and programs depend on."""

from __future__ import annotations

import posixpath
from typing import NamedTuple, Sequence

from .. import distributions, loader, pkgdb
from ..files import NOT_THE_IMAGE
from ..view import View


class Needs(NamedTuple):
    """`named` has the distributions that were meant, and `requires` the Requires-Dist of every one."""

    named: list[str]
    requires: dict[str, list[str]]


def requirements(view: View, subjects: Sequence[str]) -> Needs:
    """A subject is a distribution, a module, a program or a location."""
    names, paths = set(map(distributions.canonical, subjects)), _paths(view, subjects)
    below = tuple(path + "/" for path in paths)
    found = Needs([], {})
    for each in distributions.installed(view):
        if each.name in found.requires:
            continue
        found.requires[each.name] = distributions.requirements(view, each.folder)
        tops = map(distributions.canonical, view.files.text(each.folder + "/top_level.txt").split())
        files = distributions.recorded(view, each.folder)
        if names & {each.name, *(() if files else tops)} or any(p in paths or p.startswith(below) for p in files):
            found.named.append(each.name)
    return found


def files(view: View, subjects: Sequence[str], packages: Sequence[str], suspects: Sequence[str]) -> list[str]:
    """Those of `suspects` that are part of the subjects or the packages, or that any library of theirs links."""
    own = _paths(view, subjects)
    for each in distributions.installed(view):
        if each.name in packages:
            recorded = distributions.recorded(view, each.folder)
            own.update([each.folder, *recorded])
            # An editable or a system's package has no record of its code.
            if not any(path.endswith((".py", ".so")) and "__editable__" not in path for path in recorded):
                tops = view.files.text(each.folder + "/top_level.txt").split()
                own |= _paths(view, tops or [each.name.replace("-", "_")])
    named = (paths for package, paths in pkgdb.outside_python(view).items() if package.name in subjects)
    listed = {path for paths in named for path in paths() if view.files.is_file(path)}
    for folder in [path for path in own if view.files.is_folder(path)]:
        own.update(posixpath.join(top, name) for top, names in view.files.walk(folder, NOT_THE_IMAGE) for name in names)
    own |= listed
    code = sorted(path for path in own if distributions.is_native(path) or "/bin/" in path or path in subjects)
    reached = own | set(map(view.files.real, code)) | _linked(view, code)
    return [path for path in suspects if path in reached or view.files.real(path) in reached]


def _linked(view: View, paths: list[str]) -> set[str]:
    """A library off the loader's path counts wherever it lies, since a package may load it beforehand."""
    process = loader.Process(view)
    loaded = process.load_all(map(view.files.real, paths))
    everywhere: dict[str, list[str]] = {}
    for folder, names in view.files.walk("/", NOT_THE_IMAGE) if process.missing else ():
        for name in (name for name in names if ".so" in name):
            everywhere.setdefault(name, []).append(posixpath.join(folder, name))
    found: set[str] = set()
    while wanted := [path for name in process.missing for path in everywhere.pop(name, ())]:
        found.update(map(view.files.real, wanted))
        loaded += process.load_all(wanted)
    return found | {each.elf.path for each in loaded}


def _paths(view: View, subjects: Sequence[str]) -> set[str]:
    found: list[str] = []
    for subject in subjects:
        if subject.startswith(("/", "package:")):
            found += view.files.glob(view.locate(subject) or "")
            continue
        found += filter(view.files.is_file, (f"{folder}/{subject}" for folder in view.env.get("PATH", "").split(":")))
        parts = subject.replace("-", "_").split(".")
        # The first package that is no namespace, since importing a part of it runs all that it imports.
        for count in range(1, len(parts) + 1) if all(part.isidentifier() for part in parts) else ():
            module = view.find_module(".".join(parts[:count]))
            if module and (module.origin or count == len(parts)):
                found += module.folders or filter(None, [module.origin])
                break
    return {*found, *map(view.files.real, found)}
