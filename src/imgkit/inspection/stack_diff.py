"""What changed from one stack to another."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from imgkit.facts.stack import PackageRecord, Stack
from imgkit.guest.probe.pkgdb import Manager
from imgkit.util import versions
from imgkit.util.credentials import Redactor, hide
from imgkit.util.text import size_text
from imgkit.vendors import builtin

Kind = Literal["downgraded", "upgraded", "added", "removed", "changed"]


@dataclass(frozen=True)
class Change:
    kind: Kind
    section: str
    name: str
    before: str | None
    after: str | None
    detail: str = ""

    @property
    def text(self) -> str:
        return self.detail or " -> ".join(side for side in (self.before, self.after) if side is not None)


def compare(old: Stack, new: Stack, more: Iterable[Change] = ()) -> list[Change]:
    """Downgrades first, then the stack, packages, patches, the config, ENV, `more` and size."""
    if not (old.config and new.config):  # an earlier imgkit's report has none
        old, new = replace(old, config={}), replace(new, config={})
    if old.package_records is None or new.package_records is None:  # nor any packages of conda, rpm or apk
        old, new = _without_records(old), _without_records(new)
    before, after, schemes = _sections(old, new), _sections(new, old), _schemes(old, new)
    changes = [
        change
        for section in before
        for change in differences(section, before[section], after[section], schemes.get(section, {}))
    ]
    changes += more
    # Below 1 kB the text counts single bytes, which are no news of an image.
    if size_text(old.size) != size_text(new.size) and round(old.size, -2) != round(new.size, -2):
        changes.append(Change("changed", "size", "image", size_text(old.size), size_text(new.size)))
    return sorted(changes, key=lambda change: change.kind != "downgraded")


def moved(changes: Iterable[Change]) -> dict[str, list[str]]:
    """The names of what changed, by section."""
    found: dict[str, list[str]] = {}
    for each in changes:
        found.setdefault(each.section, []).append(each.name)
    return found


def _without_records(stack: Stack) -> Stack:
    of_dpkg = {each.name: each.version for each in stack.system_records if each.manager == "dpkg"}
    return replace(stack, system_packages=of_dpkg, package_records=None)


def _sections(stack: Stack, other: Stack) -> dict[str, Mapping[str, str]]:
    top = {"system": stack.os, "platform": stack.platform, "python": stack.python, **stack.toolkit}
    if stack.torch:
        top["torch built for"] = f"{stack.torch.platform} {stack.torch.toolkit or ''}".strip()
    libraries = {copy.library if copy.loads else copy.path: copy.version or "unknown" for copy in stack.collectives}
    conda, others = _conda(stack), _conda(other)
    # One version may be built for the CPU and for a GPU.
    kept = {(name, each.version) for name, each in others.items()}
    return {
        "stack": {name: value for name, value in top.items() if value},
        "collective": libraries,
        "package": stack.packages,
        "conda package": {name: each.version for name, each in conda.items()},
        "conda build": {name: each.build for name, each in conda.items() if (name, each.version) in kept},
        "system package": stack.system_packages,
        "patch": stack.patches,
        # An earlier imgkit may have stored in its report what this one hides.
        "config": {name: Redactor()(value) for name, value in stack.config.items()},
        "env": {name: hide(name, value) for name, value in stack.env.items()},
    }


def _conda(stack: Stack) -> dict[str, PackageRecord]:
    return {each.name: each for each in reversed(stack.conda_records)}


def _schemes(old: Stack, new: Stack) -> dict[str, Mapping[str, versions.Scheme]]:
    """By section and name. The versions of two package managers have no order between them."""
    # A report does not hold the table of a platform of your own, so its versions sort as tags do.
    names = ("python", *new.toolkit, *(name for copy in new.collectives for name in (copy.library, copy.path)))
    vendors: dict[str, versions.Scheme] = dict.fromkeys(names, "tag")
    vendors |= _vendors_schemes(old, new)
    system = {(each.name, each.manager) for each in old.system_records}
    return {
        "stack": vendors,
        "collective": vendors,
        "package": dict.fromkeys(new.packages, "pep440"),
        "conda package": dict.fromkeys(_conda(new), "conda"),
        "system package": {
            each.name: scheme_of(each.manager) for each in new.system_records if (each.name, each.manager) in system
        },
    }


def scheme_of(manager: Manager) -> versions.Scheme:
    return "pep440" if manager == "python" else manager


def _vendors_schemes(*stacks: Stack) -> dict[str, versions.Scheme]:
    """By the name of a toolkit, or by the name or path of a collective library."""
    tables = builtin().values()
    schemes: dict[str, versions.Scheme] = {
        part.name: each.version_order for each in tables for part in (each.toolkit, each.collective) if part
    }
    copies = (copy for stack in stacks for copy in stack.collectives if copy.library in schemes)
    return schemes | {copy.path: schemes[copy.library] for copy in copies}


def differences(
    section: str, old: Mapping[str, str], new: Mapping[str, str], schemes: Mapping[str, versions.Scheme] = {}
) -> Iterator[Change]:
    for name in sorted({*old, *new}):
        before, after = old.get(name), new.get(name)
        if before != after:
            yield Change(kind_of(before, after, schemes.get(name)), section, name, before, after)


def kind_of(before: str | None, after: str | None, scheme: versions.Scheme | None) -> Kind:
    """What is no version of that scheme has only changed."""
    if before is None or after is None:
        return "added" if before is None else "removed"
    with contextlib.suppress(ValueError):
        if (
            scheme
            and before[:1].isdigit()
            and after[:1].isdigit()
            and (sign := versions.compare(after, before, scheme))
        ):
            return "upgraded" if sign > 0 else "downgraded"
    return "changed"
