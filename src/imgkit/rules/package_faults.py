"""Faults of Python packages: their metadata, their vendor, and the torch that they were built for."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from posixpath import dirname

from packaging.requirements import Requirement
from packaging.version import InvalidVersion, Version

from imgkit.base.text import some
from imgkit.facts import vendor
from imgkit.facts.asking import Facts
from imgkit.facts.collectives import release
from imgkit.facts.stack import Stack
from imgkit.platforms import Platform
from imgkit.rules.findings import Finding

_CODE = re.compile(r"\.(py|so[.\d]*)$")
_STRAY = re.compile(r"-packages/(tests?|docs?|examples?|benchmarks?|scripts)/")
_SYSTEMS = "/usr/lib/python3/dist-packages/"


def shared_files(facts: Facts) -> Iterator[Finding]:
    by_owners = defaultdict(list)
    for path, owners in facts["shared"].items():
        if len(set(owners.values())) > 1:
            by_owners[" and ".join(sorted(owners))].append(path)
    for owners, paths in by_owners.items():
        code = [path for path in paths if _CODE.search(path) and not _STRAY.search(path)]
        cure = "Uninstall all of them, then install the one that you need."
        evidence = f"own {some(code or paths, 2)} with different contents, so one has overwritten the other"
        yield Finding("fault" if code else "note", "shared-file", owners, evidence, cure if code else "")


def metadata(facts: Facts) -> Iterator[Finding]:
    by_name = defaultdict(list)
    for each in facts["distributions"]:
        by_name[each["name"]].append(each)
        try:
            Version(each["version"])
        except InvalidVersion:
            evidence = f"{each['folder']} says '{each['version']}', which pip and version checks refuse"
            is_systems = each["folder"].startswith(_SYSTEMS)  # pip never resolves against the system's own tools
            yield Finding(
                "note" if is_systems else "fault",
                "invalid-version",
                each["name"],
                evidence,
                "Give it a PEP 440 version.",
            )
    for name, (first, *others) in by_name.items():
        beside = [each for each in others if dirname(each["folder"]) == dirname(first["folder"])]
        if any(each["version"] != first["version"] for each in beside):
            evidence = f"has {some([each['folder'] for each in (first, *beside)])}, so its version depends on who asks"
            yield Finding("fault", "duplicate-metadata", name, evidence, "Remove them all, and install it again.")
        elif hidden := [each["folder"] for each in others if each["version"] != first["version"]]:
            yield Finding("note", "hidden-package", name, f"{first['folder']} hides {some(hidden)}")


def vendors(stack: Stack, known: Mapping[str, Platform]) -> Iterator[Finding]:
    if not (platform := known.get(stack.platform)):
        return
    cure = f"Install the {platform.name} build, and `hold` it."
    if stack.torch and stack.torch.platform not in (platform.name, "cpu"):
        yield Finding("fault", "wrong-vendor", "torch", f"is {stack.torch}, in an image for {platform.name}", cure)
    elif stack.torch and stack.torch.platform != platform.name:
        yield Finding("note", "cpu-torch", "torch", f"is the CPU build, in an image for {platform.name}")
    if foreign := vendor.foreign_wheels(platform, stack.packages, known):
        evidence = f"made for other hardware than {platform.name}"
        yield Finding(
            "fault",
            "wrong-vendor",
            some(foreign),
            evidence,
            "Uninstall them, and install what pulled them in with no_deps.",
        )


def companions(stack: Stack, built: Facts | None, facts: Facts, known: Mapping[str, Platform]) -> Iterator[Finding]:
    if not (torch := stack.torch):
        return
    own = (built or {}).get("__version__")
    if own and release(own) != release(torch.version):
        evidence = f"its metadata says {torch.version}, and torch/version.py says {own}"
        yield Finding("fault", "version-disagrees", "torch", evidence, "Uninstall torch, and install it again.")
    for each in facts["distributions"]:
        for wanted in _unmet(each["torch"], torch.version) if stack.packages[each["name"]] == each["version"] else ():
            # An exact pin beside compiled code is the torch that it was compiled against.
            compiled = each["native"] and "==" in wanted
            evidence = f"needs torch{wanted}, and the image has {torch.version}"
            cure = f"Install torch{wanted}, or the {each['name']} for this torch."
            yield Finding(
                "fault" if compiled else "note", "torch-mismatch", f"{each['name']} {each['version']}", evidence, cure
            )
    toolkit = next(iter(stack.toolkit.values()), None)
    for seen in vendor.compare_companion(known[torch.platform], torch, stack.packages, toolkit):
        if not seen.ok:
            evidence = f"expected {seen.expected}, observed {seen.observed}"
            yield Finding(
                "note" if seen.advisory else "fault",
                "torch-mismatch",
                seen.subject,
                evidence,
                "Install a pair that the vendor lists.",
            )


def _unmet(requirements: list[str], version: str) -> Iterator[str]:
    for text in requirements:
        with contextlib.suppress(ValueError):
            requirement = Requirement(text)
            # Vendors rebuild a release under a local or pre-release version of their own.
            wanted = [re.sub(r"\+.*", "", str(each)) for each in requirement.specifier]
            met = Requirement("torch" + ",".join(wanted)).specifier
            forms = (Version(version).public, Version(version).base_version)
            if not requirement.marker and not any(met.contains(form, prereleases=True) for form in forms):
                yield str(met)
