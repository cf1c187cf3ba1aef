"""The versions that a pinned package could move to, so that `plan` ignores releases outside them."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from imgkit.facts.requirements import environment
from imgkit.guest.support import canonical
from imgkit.recipe.pins import StepPins


def fitting(versions: Mapping[str, str], requirements: Iterable[str]) -> dict[str, str]:
    """Those of `versions` that none of `requirements` rules out."""
    ruled_out = {
        name
        for name, wanted in _parsed(requirements)
        if name in versions and not wanted.specifier.contains(versions[name], prereleases=True)
    }
    return {name: version for name, version in versions.items() if name not in ruled_out}


def with_requirements(pins: StepPins, requirements: Iterable[str]) -> StepPins:
    """With the upper bounds that `requirements` set. One that the pin itself is outside of was not in force."""
    markers = environment(pins.python, pins.platform.split("_", 3)[-1]) | {"extra": ""}
    bounds: list[tuple[str, str]] = []
    for name, wanted in _parsed(requirements):
        is_in_force = name in pins.versions and (not wanted.marker or wanted.marker.evaluate(markers))
        if is_in_force and wanted.specifier.contains(pins.versions[name], prereleases=True):
            bounds += [(name, str(each)) for each in wanted.specifier if not each.operator.startswith(">")]
    return narrowed(pins, bounds)


def with_passed_over(pins: StepPins, offered: Mapping[str, Sequence[str]]) -> StepPins:
    """Where the installer left a newer release on the index, something bounds the package that cannot be seen here."""
    return narrowed(pins, [(name, f"<{own[0]}") for name, own in newer(pins, offered).items()])


def narrowed(pins: StepPins, bounds: Iterable[tuple[str, str]]) -> StepPins:
    allowed = dict(pins.allowed)
    for name, bound in bounds:
        allowed[name] = str(SpecifierSet(allowed.get(name, "")) & bound)
    return replace(pins, allowed=dict(sorted(allowed.items())))


def is_fixed(pins: StepPins, name: str) -> bool:
    bounds = SpecifierSet(pins.allowed.get(name, ""))
    return any(each.operator.startswith("==") and not each.version.endswith("*") for each in bounds)


def newer(pins: StepPins, offered: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """For each package, the releases above its pin and within its range, oldest first."""
    found = {}
    for name, releases in offered.items():
        wanted = SpecifierSet(pins.allowed.get(name, "")) & f">={Version(pins.versions[name]).public}"
        above = [each for each in wanted.filter(releases) if Version(each) > Version(pins.versions[name])]
        found[name] = sorted(above, key=Version)
    return {name: own for name, own in found.items() if own}


def _parsed(requirements: Iterable[str]) -> Iterator[tuple[str, Requirement]]:
    for text in requirements:
        with contextlib.suppress(ValueError):  # an option, a path or a shell's variable
            wanted = Requirement(text.partition(" --")[0])
            yield canonical(wanted.name), wanted
