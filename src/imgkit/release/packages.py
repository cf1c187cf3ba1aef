"""The reasons for a rebuild that a target's Python packages give."""

from collections.abc import Sequence

from imgkit.build import package_index
from imgkit.lock import ranges
from imgkit.recipe.model import Recipe
from imgkit.recipe.pins import StepPins
from imgkit.util.errors import ReleaseError

_SHOWN = 10


def reasons(
    recipe: Recipe,
    arch: str,
    reports: Sequence[Sequence[StepPins]],
    locked: Sequence[StepPins],
    known: Sequence[StepPins],
) -> list[str]:
    """`reports` has the pins that the last image was verified with. Without `locked` ones, the index decides."""
    if not reports:
        return ["the last image was built with no package pins"] if recipe.installers(arch) else []
    if locked:
        return _few(_moved_in_the_lock(locked, reports[-1]))
    return _few(_newer_on_the_index(recipe, arch, reports[-1], [*known, *(each for own in reports for each in own)]))


def _moved_in_the_lock(locked: Sequence[StepPins], built: Sequence[StepPins]) -> list[str]:
    was = {each.key: each.versions for each in built}
    return [
        f"the lock moved the package {name} from {old.get(name, 'none')} to {each.versions.get(name, 'none')}"
        for each in locked
        if (old := was.get(each.key)) is not None
        for name in sorted(old.keys() | each.versions.keys())
        if old.get(name) != each.versions.get(name)
    ]


def _newer_on_the_index(recipe: Recipe, arch: str, built: Sequence[StepPins], known: Sequence[StepPins]) -> list[str]:
    """`known` may have learnt later than `built` that a release is out of a package's reach."""
    steps, found = recipe.installers(arch), []
    for pins in (each for each in built if each.key in steps):
        alike = [each for each in known if (each.key, each.versions) == (pins.key, pins.versions)]
        pins = ranges.narrowed(pins, [bound for each in alike for bound in each.allowed.items()])
        offered = package_index.offered(recipe, steps[pins.key], pins, pins.versions)
        if not offered and not all(ranges.is_fixed(pins, name) for name in pins.versions):
            raise ReleaseError(
                f"pip's index on this host has none of the packages of '{pins.step}'",
                place=steps[pins.key].place,
                advice="Check the login, name the index in the step or the site's settings, or use --locked.",
            )
        found += [
            f"the package {name} has a newer release: {pins.versions[name]} -> {releases[-1]}"
            for name, releases in sorted(ranges.newer(pins, offered).items())
        ]
    return found


def _few(lines: list[str]) -> list[str]:
    lines = list(dict.fromkeys(lines))
    return lines if len(lines) <= _SHOWN + 1 else [*lines[:_SHOWN], f"and {len(lines) - _SHOWN} more packages"]
