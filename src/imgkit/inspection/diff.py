"""All that differs between two images."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from imgkit.facts.size import Pull
from imgkit.image.reader import ImageReader
from imgkit.inspection import file_diff, inspect, stack_diff
from imgkit.inspection.stack_diff import Change
from imgkit.size import pull
from imgkit.util.credentials import hide
from imgkit.util.errors import UsageError
from imgkit.util.text import size_text
from imgkit.vendors import Platforms


def compare(
    old: ImageReader, new: ImageReader, known: Platforms, python: str | None, files: bool, pull_size: bool
) -> list[Change]:
    """Without `files`, two images in an engine are compared with no layer read."""
    # A library that is called can tell a version which its bytes do not, so both are read in the same way.
    outside = not (old.can_run and new.can_run)
    stacks = [inspect.stack_of(each, known, python, outside) for each in (old, new)]
    before, after = ({name: hide(name, value) for name, value in each.image.labels.items()} for each in (old, new))
    more = list(stack_diff.differences("label", before, after))
    more += [*_hidden("env", old.image.env, new.image.env), *_hidden("label", old.image.labels, new.image.labels)]
    if files:
        sides = file_diff.Side(old), file_diff.Side(new)
        more += [*file_diff.gpu_changes(*sides), *file_diff.by_folder(*sides)]
        stacks = [
            replace(stack, size=sum(layer.size for layer in each.layers()))
            for stack, each in zip(stacks, (old, new), strict=True)
        ]
    changes = stack_diff.compare(stacks[0], stacks[1], more)
    if pull_size and old.image.layers != new.image.layers and (files or (old.stored_sizes and new.stored_sizes)):
        changes += _pull(pull.between(old, new, stack_diff.moved(changes)))
    return changes


def _pull(cost: Pull) -> Iterator[Change]:
    unit = ", before compression" * cost.is_unpacked
    kept, all_above = size_text(cost.with_blobs), size_text(cost.without_blobs)
    yield Change("changed", "pull", "with blobs kept", None, kept, kept + unit + f": {cost.causes}" * bool(cost.layers))
    yield Change("changed", "pull", "with no blobs kept", None, all_above, all_above + unit)


def _hidden(section: str, old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[Change]:
    """A new password is a change, though both are shown alike."""
    for name in sorted(old.keys() & new.keys()):
        if old[name] != new[name] and (shown := hide(name, old[name])) == hide(name, new[name]):
            yield Change("changed", section, name, shown, shown)


def compare_under(old: ImageReader, new: ImageReader, path: str) -> list[Change]:
    sides = file_diff.Side(old), file_diff.Side(new)
    if not any(side.real(path) in {"/", *side.entries} for side in sides):
        raise UsageError(f"neither image has {path}")
    return file_diff.under(*sides, path)
