"""A package's requirement is absent, or at another version than it asks for. Pins are often overridden on purpose."""

import contextlib
from collections.abc import Iterator

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from imgkit.facts import known_packages, requirements, shared_requests
from imgkit.facts.overview import Overview
from imgkit.guest.probe.read.metadata import Metadata, Package
from imgkit.rules.rule import Rule
from imgkit.util.findings import Finding
from imgkit.util.text import some

_OTHER_BUILDS = ("headless", "binary", "gpu", "cpu", "simd")


def judge(image: Overview, metadata: Metadata) -> Iterator[Finding]:
    in_use = {name: found[0] for name, found in metadata.by_name().items()}
    markers = requirements.environment(image.stack.python, metadata.machine)
    for package in in_use.values():
        stated = list(requirements.applying(package.requires, markers))
        refused = set()
        for wanted in _enforced(package, stated, markers):
            if (found := in_use.get(wanted.name)) and not _is_within(wanted.specifier, found.version):
                refused.add(wanted.name)
                yield _finding(package, wanted, found, enforced=True)
        for wanted in stated:
            found = in_use.get(wanted.name)
            # Another torch has its own rule.
            is_told = wanted.name in (*refused, "torch")
            if found and not is_told and not requirements.is_met(wanted.specifier, found.version):
                yield _finding(package, wanted, found, enforced=False)
        if absent := [each.name for each in stated if each.name not in in_use]:
            # A vendor's image has its own libraries in place of these wheels, and Debian its own idea of requirements.
            is_replaced = all(name.startswith(("nvidia-", "cuda-", "triton")) for name in absent)
            # Another build of a package may have a longer name, as opencv-python-headless has.
            is_replaced |= all(any(f"{name}-{each}" in in_use for each in _OTHER_BUILDS) for name in absent)
            minor = is_replaced or package.folder.startswith("/usr/lib/")
            evidence, cure = (
                f"needs {some(absent)}, which the image does not have",
                "Install that, if you use the package.",
            )
            yield RULE.note(f"{package.name} {package.version}", evidence, cure, packages=[package.name], minor=minor)


def _enforced(package: Package, stated: list[Requirement], markers: dict[str, str]) -> Iterator[Requirement]:
    if package.enforced is not None:
        yield from requirements.applying(package.enforced, markers)
    elif (row := known_packages.ENFORCES.get(package.name)) and _is_within(SpecifierSet(row.releases), package.version):
        yield from (each for each in stated if each.name in row.ranges)
        for each in (each for each in stated if each.name in row.floors):
            floors = (str(clause) for clause in each.specifier if clause.operator in (">", ">="))
            yield Requirement(each.name + ",".join(floors))


def _is_within(wanted: SpecifierSet, version: str) -> bool:
    with contextlib.suppress(ValueError):
        return wanted.contains(Version(version), prereleases=True)
    return True


def _finding(package: Package, wanted: Requirement, found: Package, enforced: bool) -> Finding:
    needs = f"{wanted.name}{wanted.specifier}"
    evidence = f"needs {needs}, and the image has {found.name} {found.version}"
    evidence += f"; {package.name} checks that when it is imported" if enforced else ""
    cure = f"Install '{needs}', or a release of {package.name} that takes this version."
    finding = RULE.fault if enforced else RULE.note
    disproof = [package.name] * enforced
    return finding(f"{package.name} {package.version}", evidence, cure, packages=[package.name], imports=disproof)


RULE = Rule("unmet-requirement", judge, shared_requests.package_metadata)
