"""All that differs between two images."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from imgkit.base.credentials import hide
from imgkit.base.errors import UsageError
from imgkit.insight import changes, file_changes, inspection
from imgkit.insight.changes import Change
from imgkit.layers.opened import Opened
from imgkit.platforms import Platforms


def compare(old: Opened, new: Opened, known: Platforms, python: str | None, files: bool) -> list[Change]:
    """Without `files`, two images in an engine are compared with no layer read."""
    # A library that is called can tell a version which its bytes do not, so both are read in the same way.
    outside = not (old.can_run and new.can_run)
    stacks = [inspection.stack_of(each, known, python, outside) for each in (old, new)]
    before, after = ({name: hide(name, value) for name, value in each.image.labels.items()} for each in (old, new))
    more = list(changes.differences("label", before, after))
    more += [*_hidden("env", old.image.env, new.image.env), *_hidden("label", old.image.labels, new.image.labels)]
    if files:
        sides = file_changes.Side(old), file_changes.Side(new)
        more += [*file_changes.gpu_changes(*sides), *file_changes.by_folder(*sides)]
        stacks = [
            replace(stack, size=sum(layer.size for layer in each.layers()))
            for stack, each in zip(stacks, (old, new), strict=True)
        ]
    return changes.compare(stacks[0], stacks[1], more)


def _hidden(section: str, old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[Change]:
    """A new password is a change, though both are shown alike."""
    for name in sorted(old.keys() & new.keys()):
        if old[name] != new[name] and (shown := hide(name, old[name])) == hide(name, new[name]):
            yield Change("changed", section, name, shown, shown)


def compare_under(old: Opened, new: Opened, path: str) -> list[Change]:
    sides = file_changes.Side(old), file_changes.Side(new)
    if not any(side.real(path) in {"/", *side.entries} for side in sides):
        raise UsageError(f"neither image has {path}")
    return file_changes.under(*sides, path)
