"""A package pins a wheel's library, or brings its own, and another copy loads in its place."""

import re
from collections.abc import Iterator
from posixpath import basename, dirname

from packaging.specifiers import SpecifierSet

from imgkit.facts import requirements
from imgkit.facts.overview import Overview
from imgkit.facts.request import Request, run
from imgkit.guest.probe.read.shadows import Copy, Shadow, Shadows, gather
from imgkit.guest.probe.run import shadows
from imgkit.rules.rule import Rule
from imgkit.util.findings import Finding
from imgkit.vendors import Platforms

_Numbers = tuple[int, ...]


def asks(known: Platforms) -> Request[Shadows]:
    libraries = [row for each in known.values() for row in each.signs.libraries]
    return Request(run(shadows.gather, libraries).or_read(gather), timeout=600)


def judge(image: Overview, facts: Shadows) -> Iterator[Finding]:
    markers = requirements.environment(image.stack.python, facts.machine)
    needs = {name: requirements.needed_by(name, facts.requires, markers) for name in {s.package for s in facts.found}}
    worst: dict[str, Finding] = {}
    # torch is named first, since the rest get what it has loaded.
    for shadow in sorted(facts.found, key=lambda each: each.package != "torch"):
        pins = {**needs[shadow.package], shadow.package: SpecifierSet()}
        pinned = [(copy, each.name) for copy in shadow.wheels for each in copy.owners if each.name in pins]
        if pinned and not any(each.kind == "wheel" and each.name in pins for each in shadow.loads.owners):
            copy, wheel = pinned[0]
            found = _finding(image, shadow, copy, wheel, pins[wheel])
            if worst.setdefault(found.subject, found).severity == "note" and found.severity == "fault":
                worst[found.subject] = found
    yield from worst.values()


def _finding(image: Overview, shadow: Shadow, pinned: Copy, wheel: str, wanted: SpecifierSet) -> Finding:
    harm = _other_toolkit(image, shadow.loads, pinned) or _older(shadow, pinned, wheel, wanted)
    source = f"{wheel} {image.stack.packages.get(wheel, '')}"
    whose = f"{source}'s own" if wheel == shadow.package else f"that of {source}, which {shadow.package} requires"
    evidence = f"loads through {shadow.how} in place of {pinned.path}, {whose}" + (f". It is {harm}" if harm else "")
    if shadow.how.startswith(("ld.so.cache", "a default")):
        cure = f"Remove that copy, or put {dirname(pinned.path)} on LD_LIBRARY_PATH."
    elif shadow.how in ("RPATH", "RUNPATH"):
        cure = f"Remove that copy, or take its folder out of the {shadow.how} of {shadow.needer}."
    else:
        cure = f"Take it out of {shadow.how}, or remove that copy."
    finding = RULE.fault if harm and not shadow.preloads else RULE.note
    return finding(shadow.loads.path, evidence, cure, files=[shadow.needer], packages=[shadow.package])


def _other_toolkit(image: Overview, loads: Copy, pinned: Copy) -> str:
    torch = image.stack.torch
    for platform in image.known.values():
        has, wanted = (_major(copy, platform.signs.toolkit_major) for copy in (loads, pinned))
        if not wanted and torch and torch.platform == platform.name:
            wanted = (torch.toolkit or "").partition(".")[0]
        if platform.toolkit and has and wanted and has != wanted:
            return f"for {platform.toolkit.name} {has}, and that one for {wanted}"
    return ""


def _major(copy: Copy, patterns: tuple[str, ...]) -> str:
    """What the file itself says counts before what its package does, and that before where it lies."""
    if copy.toolkit and patterns:
        return str(copy.toolkit)
    texts = (copy.banner, *copy.needs, *(f"{each.name} {each.version}" for each in copy.owners), copy.path)
    return next((found[1] for text in texts for pattern in patterns if (found := re.search(pattern, text))), "")


def _older(shadow: Shadow, pinned: Copy, wheel: str, wanted: SpecifierSet) -> str:
    loads = shadow.loads
    stated = _stated(loads, shadow.name)
    is_range = wanted and not any(each.operator.startswith("==") for each in wanted)
    if is_range and stated and requirements.is_met(wanted, _text(stated)):
        return ""
    # Each library numbers its versions in its own way, so only answers to the same function compare.
    for function in (name for name in loads.said if name in pinned.said):
        has, needs = tuple(loads.said[function]), tuple(pinned.said[function])
        return f"older: {function} gives {_text(has)}, and not {_text(needs)}" if has < needs else ""
    needs = _stated(pinned, shadow.name, by_owner=wheel != shadow.package)
    length = min(len(stated), len(needs), 3)
    return f"older: {_text(stated)}, and not {_text(needs)}" if stated[:length] < needs[:length] else ""


def _stated(copy: Copy, name: str, by_owner: bool = True) -> _Numbers:
    """The version in its bytes, in its file's name, or of its package. It must start as the soname's does."""
    major = name.partition(".so.")[2].partition(".")[0]
    owners = [each.version.rpartition(":")[2] for each in copy.owners if by_owner]
    for text in (copy.banner, basename(copy.path).partition(".so.")[2], *owners):
        found = re.search(r"(\d+)(\.\d+)+", text)
        if found and major in ("", found[1]):
            return tuple(map(int, found[0].split(".")))
    return ()


def _text(numbers: _Numbers) -> str:
    return (
        str(max(numbers))
        if numbers.count(0) == len(numbers) - 1 and max(numbers) >= 1000
        else ".".join(map(str, numbers))
    )


RULE = Rule("shadowed-library", judge, asks)
