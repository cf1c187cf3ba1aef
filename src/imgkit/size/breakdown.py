"""Adds up an image's layers: by step, by package and by GPU target."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from imgkit.facts.size import Part, Size, StepSize, TargetSize
from imgkit.guest.probe.pkgdb import Package
from imgkit.image import history
from imgkit.image.reader import ImageReader
from imgkit.registry import labels
from imgkit.size import folders, gpu, prune, waste
from imgkit.size.contents import Content, contents
from imgkit.size.packages import Ownership

_OWNERS_NAMED = 3


def measure(opened: ImageReader, gpus: Sequence[str] = ()) -> Size:
    """`gpus` are the targets that the image might be pruned for."""
    return opened.settled(lambda: _measure(opened, gpus))


def _measure(opened: ImageReader, gpus: Sequence[str]) -> Size:
    tree, stored = contents(opened)
    ownership = Ownership(tree, waste.CACHE)
    owners = {each: _owner(each, ownership) for each in stored if each.paths}
    groups: defaultdict[Package | str, list[Content]] = defaultdict(list)
    for content, owner in owners.items():
        groups[owner].append(content)

    packages, loose, names = [], [], {}
    targets: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for owner, group in groups.items():
        name = names[owner] = owner.name if isinstance(owner, Package) else folders.common([c.path for c in group])
        size, code = sum(each.size for each in group), 0
        for each in group:
            for target, part in gpu.by_target(tree, each.entry, each.path):
                targets[target][name] += part
                code += part
        if isinstance(owner, Package):
            packages.append(Part(name, owner.version, owner.kind, owner.where, size, code))
        else:
            loose.append(Part(name, "", "folder", "", size, code))

    steps = _steps(opened, stored)
    wasted = waste.find(stored, [each.number for each in opened.steps()], lambda content: names[owners[content]])
    code_sizes = (
        TargetSize(target, parts.total(), tuple(sorted(parts, key=lambda name: (-parts[name], name))[:_OWNERS_NAMED]))
        for target, parts in targets.items()
    )
    unused = prune.kernels(tree, gpus, opened.image.env) if gpus else {}
    prunable = sum(each.size for each in stored if each.paths and all(path in unused for path in each.paths))
    return Size(
        bytes=sum(each.bytes for each in steps),
        stored=sum(sizes) if (sizes := opened.stored_sizes) else None,
        hidden=sum(each.hidden for each in steps),
        wasted=sum(each.bytes for each in wasted),
        steps=steps,
        packages=tuple(sorted(packages, key=lambda each: (-each.bytes, each.name, each.where))),
        folders=tuple(sorted(loose, key=lambda each: (-each.bytes, each.name))),
        gpu_code=tuple(sorted(code_sizes, key=lambda each: (-each.bytes, each.target))),
        waste=tuple(wasted),
        prunable=prunable if gpus else None,
    )


def _owner(content: Content, ownership: Ownership) -> Package | str:
    """Its package, or else its folder. Of several hard links, one that a package owns comes first."""
    if len(content.paths) > 1:
        content.paths.sort(key=lambda path: (not ownership.of(path), bool(waste.CACHE.match(path)), path))
    return ownership.of(content.path) or folders.folder_of(content.path)


def _steps(opened: ImageReader, stored: list[Content]) -> tuple[StepSize, ...]:
    hidden: Counter[int] = Counter()
    for each in stored:
        if not each.paths:
            hidden[each.layer] += each.size
    base_layers = labels.base_layers(opened.image.labels, len(opened.image.layers)) or 0
    found: dict[int, StepSize] = {}
    for layer, step in enumerate(opened.steps()):
        if not (own := found.get(step.number)):
            own = StepSize(step.number, history.brief(step.instruction), 0, 0, step.position < base_layers)
        found[step.number] = replace(own, bytes=own.bytes + step.layer.size, hidden=own.hidden + hidden[layer])
    return tuple(found.values())
