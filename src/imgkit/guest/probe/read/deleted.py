"""Modules that were installed and are gone, and whether importing a package needs one. Nothing is run."""

from __future__ import annotations

import ast
import posixpath
import re
from typing import Iterator, Mapping, NamedTuple, Sequence

from ...versions import split_condition
from .. import at_import, distributions
from ..distributions import Distribution, canonical
from ..view import View
from . import importable


class Need(NamedTuple):
    """Importing `module`, of `package`, runs the file `importer`, which imports the one that was at `path`."""

    module: str
    package: str
    importer: str
    path: str


class Damaged(NamedTuple):
    """`is_empty` says that only its metadata is left."""

    name: str
    version: str
    folder: str
    is_empty: bool
    need: Need | None


class _Source(NamedTuple):
    """`imports` has each module that it always imports, with whether that is the `b` of `from a import b`.

    Such a `b` is no module if it is one of the names that the package `a` `defines`.
    """

    path: str
    imports: list[tuple[str, bool]]
    defines: set[str]


def gather(view: View) -> list[Damaged]:
    packages = distributions.in_use(view)
    listed = {name: _modules(view, each) for name, each in sorted(packages.items())}
    gone = {name: _gone(view, modules) for name, modules in listed.items()}
    # Nearly every slim image lacks some tests, and no package imports another's.
    users = {
        name: [name, *(_users(view, name) if any("tests" not in each.split(".") for each in lost) else ())]
        for name, lost in gone.items()
        if lost
    }
    roots = importable.modules(view, [each for names in users.values() for each in names], ()) if users else {}
    found = []
    for name, names in users.items():
        starts = ((module, user) for user in names for module, package in roots.items() if package == user)
        needs = (_need(view, module, user, gone[name], listed[name], listed[user]) for module, user in starts)
        found.append(Damaged(*packages[name], len(gone[name]) == len(listed[name]), next(filter(None, needs), None)))
    return found


def _modules(view: View, distribution: Distribution) -> dict[str, str]:
    """The path of each, by its name."""
    site, found = posixpath.dirname(distribution.folder) + "/", {}
    for suffix in (".py,", ".so,"):
        for path in distributions.recorded(view, distribution.folder, containing=suffix):
            if path.startswith(site):
                stem, _, ending = path[len(site) :].partition(".")
                if stem not in ("", "__main__") and "/" not in ending:
                    found[re.sub("/__init__$", "", stem).replace("/", ".")] = path
    return found


def _gone(view: View, modules: Mapping[str, str]) -> dict[str, str]:
    present = {folder: set(view.files.names(folder)) for folder in set(map(posixpath.dirname, modules.values()))}
    absent = (
        name for name, path in modules.items() if posixpath.basename(path) not in present[posixpath.dirname(path)]
    )
    return {name: modules[name] for name in absent if not _is_importable(view, name)}


def _is_importable(view: View, name: str) -> bool:
    """As bytecode, from another place, or as a namespace that still has code."""
    found = view.find_module(name)
    if not found or found.origin or not found.folders:
        return bool(found)
    below = (each for top in found.folders for _, names in view.files.walk(top) for each in names)
    return any(each.endswith((".py", ".so")) for each in below)


def _users(view: View, name: str) -> list[str]:
    return [user for user, required in view.once(_required).items() if name in required and user != name]


def _required(view: View) -> dict[str, set[str]]:
    lines = {name: distributions.requirements(view, each.folder) for name, each in distributions.in_use(view).items()}
    return {name: {canonical(split_condition(each)[0]) for each in lines[name]} for name in sorted(lines)}


def _need(view: View, root: str, package: str, gone: Mapping[str, str], *within: Mapping[str, str]) -> Need | None:
    waiting, seen = [root], {root}
    for module in waiting:
        source = view.once(_source, module)
        for name, is_member in source.imports:
            if name in seen or not any(name in modules for modules in within):
                continue
            above, _, last = name.rpartition(".")
            if is_member and last in view.once(_source, above).defines:
                continue
            if name in gone:
                return Need(root, package, source.path, gone[name])
            seen.add(name)
            waiting.append(name)
    return None


def _source(view: View, module: str) -> _Source:
    found = view.find_module(module)
    path = (found and found.origin) or ""
    body = at_import.parsed(view, path).body if path.endswith(".py") else []
    is_package = bool(found and found.folders)
    imports = [each for node in _always_run(body) for each in _imported(node, module, is_package)]
    return _Source(path, imports, set(_defined(body, module)) if is_package else set())


def _always_run(body: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
    """Under no condition, and with no handler that lets a failure pass."""
    for node in body:
        if not isinstance(node, ast.Try):
            yield node
        elif at_import.passes_on(node):
            yield from _always_run([*node.body, *node.orelse])


def _imported(node: ast.stmt, module: str, is_package: bool) -> Iterator[tuple[str, bool]]:
    if isinstance(node, ast.Import):
        for each in node.names:
            yield from _with_parents(each.name)
    elif isinstance(node, ast.ImportFrom):
        origin = at_import.origin(node, module, is_package)
        yield from _with_parents(origin)
        yield from ((f"{origin}.{each.name}", True) for each in node.names)


def _with_parents(name: str) -> Iterator[tuple[str, bool]]:
    parts = name.split(".")
    return ((".".join(parts[:end]), False) for end in range(1, len(parts) + 1))


def _defined(body: Sequence[ast.AST], package: str) -> Iterator[str]:
    waiting = list(body)
    for node in waiting:
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            yield node.name
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
        elif isinstance(node, (ast.Import, ast.ImportFrom)):
            is_own = isinstance(node, ast.ImportFrom) and (node.module, node.level) in ((None, 1), (package, 0))
            yield from (each.asname or each.name for each in node.names if each.asname or not is_own)
        else:
            waiting += ast.iter_child_nodes(node)
