"""Adds up an image's layers: by step, by package and by GPU target."""

from collections import Counter, defaultdict

from imgkit.facts.size import Part, Size, StepSize, TargetSize
from imgkit.guest.probe.pkgdb import Package
from imgkit.image import history
from imgkit.image.reader import ImageReader
from imgkit.size import folders, gpu, waste
from imgkit.size.contents import Content, contents
from imgkit.size.packages import Ownership

_OWNERS_NAMED = 3


def measure(opened: ImageReader) -> Size:
    return opened.settled(lambda: _measure(opened))


def _measure(opened: ImageReader) -> Size:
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
    wasted = waste.find(stored, [each.step for each in steps], lambda content: names[owners[content]])
    code_sizes = (
        TargetSize(target, parts.total(), tuple(sorted(parts, key=lambda name: (-parts[name], name))[:_OWNERS_NAMED]))
        for target, parts in targets.items()
    )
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
    return tuple(
        StepSize(step.number, history.brief(step.instruction), step.layer.size, hidden[layer])
        for layer, step in enumerate(opened.steps())
    )
