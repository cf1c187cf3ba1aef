"""What each patch would do. Nothing is written."""

from __future__ import annotations

import os
from typing import NamedTuple

from ...support import Json, find_module
from ...tools import diff
from ...tools.patch import Patcher, inner
from ...tools.tree import Tree


class Tried(NamedTuple):
    name: str
    outcome: str
    detail: str


class Source(NamedTuple):
    """What a diff finds. `files` has the bytes, in hex, and the mode of each that it names, if that exists.

    For the others, `namesakes` has the files of the same name in other folders.
    """

    outcome: str
    detail: str
    root: str | None
    files: dict[str, tuple[str, int]]
    namesakes: dict[str, list[str]]


def gather(patches: list[Json], switches: dict[str, str], folder: str | None = None) -> list[Tried]:
    patcher = Patcher(switches, folder)
    return [_try(patcher, spec) for spec in patches]


def _try(patcher: Patcher, spec: Json) -> Tried:
    entry = patcher.attempt(spec, bytes.fromhex(spec["diff"]) if "diff" in spec else None)
    return Tried(entry["name"], entry["outcome"], entry.get("detail") or "")


def source(patches: list[Json], switches: dict[str, str], folder: str | None = None) -> Source:
    """For the last of `patches`, after the others."""
    patcher, spec = Patcher(switches, folder), patches[-1]
    for each in patches[:-1]:
        _try(patcher, each)
    root = patcher.root(spec)
    tree = Tree(root or "/", patcher.changes)
    _, outcome, detail = _try(patcher, {name: value for name, value in spec.items() if name != "switch"})
    if not root or not os.path.isdir(root):
        return Source(outcome, detail, None, {}, {})
    changes = diff.parse(bytes.fromhex(spec["diff"]), spec.get("strip"), spec.get("file"))
    found = {name: tree.read(inner(spec, tree, name)) for each in changes for name in (each.old, each.new) if name}
    gone = [each.old for each in changes if each.old and not found[each.old]]
    paths = [os.path.join(top, name) for top, _, names in (os.walk(root) if gone else ()) for name in names]
    return Source(
        outcome,
        detail,
        root,
        {name: (content.data.hex(), content.mode) for name, content in found.items() if content},
        {
            name: [os.path.relpath(path, root) for path in paths if path.endswith("/" + os.path.basename(name))][:3]
            for name in gone
        },
    )


def location(root: str | None, package: str | None) -> str | None:
    """Of a folder, of a package's folder, or of a module that is one file."""
    spec = find_module(package) if package else None
    path = next(iter(spec.submodule_search_locations or ()), spec.origin) if spec else root
    return os.path.realpath(path) if path and os.path.exists(path) else None
