"""Packages that lack their own files or their requirements, and whether importing them needs what they lack."""

from __future__ import annotations

import contextlib
import posixpath
import re
from typing import Iterator, NamedTuple

from ... import versions
from .. import distributions, import_time
from ..distributions import Distribution, canonical
from ..import_graph import Gap, Graph
from ..view import View
from . import importable, pruned

# What slimming takes away, and no package reads.
_DISPENSABLE = re.compile(
    r"\.(py[cio]|pyx|pxd|pxi|[ch](pp|xx|c)?|cuh?|inl|a|f\d*|md|rst|cmake|pc|pdb|exe|dll|map)$|/py\.typed$"
    r"|/(tests?|testing|docs?|examples?|samples?|sample_data|include|benchmarks?|__pycache__|[^/]*-info|EGG-INFO)/"
    r"|/(LICENSE|COPYING|NOTICE|README|AUTHORS|CHANGE)[^/]*$"
)
# Wheels of libraries and compilers, in place of which a vendor's image has its own.
_NOT_IMPORTED = ("nvidia-", "cuda-toolkit", "triton", "pytorch-triton", "rocm")


class Need(NamedTuple):
    """Importing `module`, of `package`, runs the file `importer`, which imports or reads `wanted`."""

    module: str
    package: str
    importer: str
    wanted: str


class Damaged(NamedTuple):
    """`need` is for a module that is gone, and `is_empty` says that only its metadata is left.

    `data` are the other files that are gone, with `all_data` if it has none left. `reads` is for one that an import
    reads, and `names` is a source that names one. `requirement` is for an import from another package that fails.
    """

    name: str
    version: str
    folder: str
    is_empty: bool = False
    need: Need | None = None
    data: tuple[str, ...] = ()
    all_data: bool = False
    reads: Need | None = None
    names: str = ""
    requirement: Need | None = None


def gather(view: View) -> list[Damaged]:
    found = (_damage(view, each) for _, each in sorted(distributions.in_use(view).items()))
    return [each for each in found if each.is_empty or each.need or each.data or each.requirement]


def _damage(view: View, package: Distribution) -> Damaged:
    site, found = posixpath.dirname(package.folder) + "/", Damaged(*package)
    listed = [path for path in distributions.recorded(view, package.folder) if path.startswith(site)]
    present = {folder: set(view.files.names(folder)) for folder in {path.rpartition("/")[0] for path in listed}}
    absent = {path for path in listed if path.rpartition("/")[2] not in present[path.rpartition("/")[0]]}
    if absent and (record := pruned.read(view.files)).dropped:
        listed = [path for path in listed if path not in absent or not record.covers(path)]
        absent.intersection_update(listed)
    modules = _modules(view, package) if absent else {}
    gone = {name: path for name, path in modules.items() if path in absent and not _is_importable(view, name)}
    if gone:
        found = found._replace(is_empty=len(gone) == len(modules), need=next(_needs(view, package, gone), None))
    data = [path for path in listed if absent and not path.endswith(".py") and not _DISPENSABLE.search(path)]
    # What went with a whole subpackage was that one's, and the modules tell whether it is missed.
    removed = tuple(path[: -len("__init__.py")] for path in absent if path.endswith("/__init__.py"))
    data = [path for path in data if not distributions.is_native(path) and not path.startswith(removed)]
    if not found.is_empty and (lost := tuple(path for path in data if path in absent)):
        found = _with_data(view, found._replace(data=lost, all_data=len(lost) == len(data)), package)
    if _lacks_requirement(view, package):
        found = found._replace(requirement=next(_failed_imports(view, package), None))
    return found


def _modules(view: View, distribution: Distribution) -> dict[str, str]:
    """The path of each, by its name."""
    site, found = posixpath.dirname(distribution.folder) + "/", {}
    for path in distributions.recorded(view, distribution.folder):
        stem, _, ending = path[len(site) :].partition(".")
        if (
            path.startswith(site)
            and path.endswith((".py", ".so"))
            and stem not in ("", "__main__")
            and "/" not in ending
        ):
            found[re.sub("/__init__$", "", stem).replace("/", ".")] = path
    return found


def _is_importable(view: View, name: str) -> bool:
    """As bytecode, from another place, or as a namespace that still has code."""
    found = view.find_module(name)
    if not found or found.origin or not found.folders:
        return bool(found)
    below = (each for top in found.folders for _, names in view.files.walk(top) for each in names)
    return any(each.endswith((".py", ".so")) for each in below)


def graphs(view: View, package: Distribution, *others: Distribution) -> Iterator[tuple[str, Graph]]:
    """For each top module of a package, what importing that reaches within these packages."""
    files = {path for each in (package, *others) for path in distributions.recorded(view, each.folder)}
    for root in importable.of_package(view, package):
        graph = Graph(view, lambda path: path in files or view.files.real(path) in files)
        graph.add_module(root)
        yield root, graph


def _needs(view: View, package: Distribution, gone: dict[str, str]) -> Iterator[Need]:
    # Nearly every slim image lacks some tests, and no package imports another's.
    is_shared = any("tests" not in each.split(".") for each in gone)
    users = [each for each in distributions.in_use(view).values() if is_shared and _requires(view, each, package.name)]
    for user in (package, *sorted(users)):
        for root, graph in graphs(view, user, package):
            for gap in (each for each in graph.gaps() if each.importer):
                parts = gap.wanted.split(".")
                names = (".".join(parts[: count + 1]) for count in range(len(parts)))
                yield from (Need(root, user.name, gap.importer, gone[name]) for name in names if name in gone)


def _requires(view: View, user: Distribution, name: str) -> bool:
    lines = view.once(distributions.requirements, user.folder)
    return user.name != name and any(canonical(versions.split_condition(each)[0]) == name for each in lines)


def _with_data(view: View, found: Damaged, package: Distribution) -> Damaged:
    """A file is known by its own name, or by that of a folder that is gone with it."""
    names: dict[str, str] = {}
    for path in found.data:
        names.setdefault(posixpath.basename(path), path)
        while not view.files.is_folder(path := posixpath.dirname(path)):
            names.setdefault(posixpath.basename(path), path)
    quoted = re.compile(r"""['"/]([\w.+-]+)(?=['"/])""")
    for root, graph in graphs(view, package):
        for path in (graph.reached[name].path for name in graph.sources):
            if path.endswith(".py") and (named := names.keys() & set(quoted.findall(view.files.text(path)))):
                found = found._replace(names=found.names or path)
                read = {part for text in import_time.texts(view, path) for part in text.split("/")}
                if files := sorted(name for name in named & read if names[name] in found.data):
                    return found._replace(reads=Need(root, package.name, path, names[files[0]]))
    return found


def _lacks_requirement(view: View, package: Distribution) -> bool:
    """Markers are the host's to evaluate, so a requirement that has one counts only by its version."""
    installed = view.once(distributions.versions)
    for line in view.once(distributions.requirements, package.folder):
        wanted, _, marker = line.partition(";")
        name, specifier = versions.split_condition(wanted)
        if "extra" in marker or (name := canonical(name)).startswith(_NOT_IMPORTED):
            continue
        if name not in installed and not marker:
            return True
        with contextlib.suppress(ValueError, KeyError):
            if not versions.satisfies(installed[name], re.sub(r"\[.*\]|[()]", "", specifier).strip()):
                return True
    return False


def _failed_imports(view: View, package: Distribution) -> Iterator[Need]:
    for root, graph in graphs(view, package):
        for gap in graph.gaps():
            if gap.is_sure and gap.importer and gap.module.partition(".")[0] != root.partition(".")[0]:
                yield Need(root, package.name, gap.importer, _lacked(gap))


def _lacked(gap: Gap) -> str:
    return f"{gap.name} in {gap.module}" if gap.name else f"module {gap.module}"
