"""Which whole files an image can do without: kernels for other GPUs, and installers' caches."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence

from imgkit.facts import architectures
from imgkit.guest.probe import gpu_vendors
from imgkit.image.entries import Entry
from imgkit.image.rootfs import Tree
from imgkit.size.packages import Ownership
from imgkit.size.waste import CACHE


def kernels(tree: Tree, gpus: Sequence[str], env: Mapping[str, str]) -> dict[str, list[str]]:
    """By path, the targets of each file that none of these GPUs can use. One that names no target serves them all."""
    overrides = (gpu_vendors.of(gpu).override(env, gpu) for gpu in gpus)
    served = [*gpus, *(each[0] for each in overrides if each)]
    named = {each.entry.path: gpu_vendors.kernel_file_targets(each.entry.path) for each in tree}
    found = {
        path: targets
        for path, targets in named.items()
        if targets and not any(architectures.runs(target, gpu) for target in targets for gpu in served)
    }
    linked = set(_linked(tree, found))
    return {path: targets for path, targets in found.items() if path not in linked and not _is_folder(tree, path)}


def caches(tree: Tree, ownership: Ownership) -> set[str]:
    """A cache stays whole if a link leads into it. The system's package managers keep their folders."""
    tops = {path: found[0] for each in tree if (found := CACHE.match(path := each.entry.path))}
    used = {tops[path] for path in _linked(tree, tops) if path in tops}
    loose = {path for path, top in tops.items() if top not in used and not ownership.of(path)}
    return {path for path in loose if not (path.startswith("/var/") and _is_folder(tree, path))}


def _is_folder(tree: Tree, path: str) -> bool:
    return (placed := tree.at(path)) is not None and placed.entry.type == "folder"


def _linked(tree: Tree, leaving: Mapping[str, object]) -> Iterator[str]:
    """What the links that stay lead to, and through."""
    for link in (each.entry for each in tree if each.entry.type == "link" and each.entry.path not in leaving):
        entry: Entry | None = link
        seen = set()
        while entry and entry.type == "link" and entry.path not in seen:
            seen.add(entry.path)
            folder, name = posixpath.split(posixpath.join(posixpath.dirname(entry.path), entry.link))
            yield (path := posixpath.normpath(posixpath.join(tree.real(folder), name)))
            entry = placed.entry if (placed := tree.at(path)) else None
