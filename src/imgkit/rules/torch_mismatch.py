"""A package was made for another torch than the image has."""

import contextlib
import re
from collections.abc import Iterator

from packaging.requirements import Requirement
from packaging.version import Version

from imgkit.base.findings import Finding
from imgkit.facts import requests, vendor
from imgkit.facts.overview import Overview
from imgkit.guest.probe.read.metadata import Metadata
from imgkit.rules.rule import Rule


def judge(image: Overview, metadata: Metadata) -> Iterator[Finding]:
    stack = image.stack
    if not (torch := stack.torch):
        return
    for each in metadata.packages:
        for wanted in _unmet(each.torch, torch.version) if stack.packages.get(each.name) == each.version else ():
            # An exact pin beside compiled code is the torch that it was compiled against.
            finding = RULE.fault if each.native and "==" in wanted else RULE.note
            evidence = f"needs torch{wanted}, and the image has {torch.version}"
            yield finding(
                f"{each.name} {each.version}", evidence, f"Install torch{wanted}, or the {each.name} for this torch."
            )
    toolkit = next(iter(stack.toolkit.values()), None)
    for seen in vendor.compare_companion(image.known[torch.platform], torch, stack.packages, toolkit):
        if not seen.ok:
            finding = RULE.note if seen.advisory else RULE.fault
            evidence = f"expected {seen.expected}, observed {seen.observed}"
            yield finding(seen.subject, evidence, "Install a pair that the vendor lists.")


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


RULE = Rule("torch-mismatch", judge, requests.package_metadata)
