"""The image has a copy of a driver's library, which the loader takes before the host's."""

from collections.abc import Iterator

from imgkit.facts import shared_requests
from imgkit.facts.overview import Overview
from imgkit.guest.probe.read.natives import Natives
from imgkit.rules.rule import Rule
from imgkit.util.findings import Finding

_KINDS = {
    "stub": ("is a stub for linking, which drives no device", "Use the stub only in the steps that link."),
    "compat": ("is for forward compatibility, and fails on a newer driver or a consumer card", ""),
    "copy": ("is a copy of one driver's, and fails on a host with another", ""),
}


def judge(image: Overview, natives: Natives) -> Iterator[Finding]:
    for each in natives.hiding:
        what, advice = _KINDS[each.kind]
        evidence = f"{what}. Through {each.setting}, it loads in place of the host's {each.name}"
        cure = "Remove it." if each.how == "a default folder" else f"Remove it, or take it out of {each.setting}."
        finding = RULE.fault if each.kind == "stub" else RULE.note
        # Whatever uses the device is broken by it, and torch stands for all that.
        yield finding(
            each.path, evidence, f"{cure} {advice}".strip(), files=filter(None, [each.needer]), packages=["torch"]
        )


RULE = Rule("driver-hidden", judge, shared_requests.native_libraries)
