"""A package was made for another torch than the image has."""

from collections.abc import Iterator

from imgkit.facts import requirements, shared_requests, vendor
from imgkit.facts.overview import Overview
from imgkit.guest.probe.read.metadata import Metadata
from imgkit.rules.rule import Rule
from imgkit.util.findings import Finding


def judge(image: Overview, metadata: Metadata) -> Iterator[Finding]:
    stack = image.stack
    if not (torch := stack.torch):
        return
    markers = requirements.environment(stack.python, metadata.machine)
    for each, *_ in metadata.by_name().values():
        for wanted in _unmet(each.requires, torch.version, markers):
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


def _unmet(lines: list[str], version: str, markers: dict[str, str]) -> Iterator[str]:
    for each in requirements.applying((line for line in lines if line.lower().startswith("torch")), markers):
        if each.name == "torch" and not requirements.is_met(each.specifier, version):
            yield str(requirements.without_local(each.specifier))


RULE = Rule("torch-mismatch", judge, shared_requests.package_metadata)
