"""Reads Requires-Dist lines as the image's own Python would."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from imgkit.guest.probe.distributions import canonical


def environment(python: str, machine: str) -> dict[str, str]:
    """The values of markers. What is left out would be the host's."""
    return {
        "python_version": ".".join(python.split(".")[:2]),
        "python_full_version": python,
        "implementation_version": python,
        "implementation_name": "cpython",
        "platform_python_implementation": "CPython",
        "os_name": "posix",
        "sys_platform": "linux",
        "platform_system": "Linux",
        "platform_machine": machine,
    }


def applying(lines: Iterable[str], markers: Mapping[str, str], extras: Iterable[str] = ()) -> Iterator[Requirement]:
    """With canonical names. A line that cannot be read is left out."""
    extras = ["", *extras]
    for line in lines:
        # Most lines are for extras, and parsing is slow.
        if len(extras) > 1 or not re.search(r"\bextra *==", line) or re.search(r"\bor\b", line):
            with contextlib.suppress(ValueError):
                found = Requirement(line)
                found.name = canonical(found.name)
                if not found.marker or any(found.marker.evaluate({**markers, "extra": each}) for each in extras):
                    yield found


def needed_by(
    package: str, requires: Mapping[str, Sequence[str]], markers: Mapping[str, str]
) -> dict[str, SpecifierSet]:
    """All that it requires, at any depth, each with the ranges that are asked on the way."""
    found: dict[str, SpecifierSet] = {}
    waiting, seen = [(package, frozenset[str]())], set()
    while waiting:
        if (step := waiting.pop()) not in seen:
            seen.add(step)
            for each in applying(requires.get(step[0], ()), markers, step[1]):
                found[each.name] = found.get(each.name, SpecifierSet()) & each.specifier
                waiting.append((each.name, frozenset(each.extras)))
    return found


def without_local(wanted: SpecifierSet) -> SpecifierSet:
    return SpecifierSet(",".join(re.sub(r"\+.*", "", str(each)) for each in wanted))


def is_met(wanted: SpecifierSet, version: str) -> bool:
    """Vendors rebuild a release under a local or pre-release version of their own. An invalid one meets anything."""
    with contextlib.suppress(ValueError):
        forms = (Version(version).public, Version(version).base_version)
        return any(without_local(wanted).contains(form, prereleases=True) for form in forms)
    return True
