"""A package imports a module or a name that the image lacks: after slimming, `--no-deps`, or a later install."""

from collections.abc import Iterator

from imgkit.facts import shared_requests
from imgkit.facts.overview import Overview
from imgkit.guest.probe.read.damage import Damaged
from imgkit.rules.rule import Rule
from imgkit.util.findings import Finding


def judge(image: Overview, damaged: list[Damaged]) -> Iterator[Finding]:
    for each in damaged:
        subject = f"{each.name} {each.version}"
        if need := each.need:
            evidence = f"lacks {need.wanted}, so `import {need.module}` fails in {need.importer}"
            cure = (
                f"Install {each.name} again. `imgkit blame IMAGE {need.wanted}` names the step that removed the file."
            )
            yield RULE.fault(subject, evidence, cure, packages=[each.name, need.package], imports=[need.module])
        elif need := each.requirement:
            evidence = f"finds no {need.wanted}, so `import {need.module}` fails in {need.importer}"
            cure = f"Install what {each.name} requires, in the versions that it asks for."
            yield RULE.fault(subject, evidence, cure, packages=[each.name], imports=[need.module])
        elif each.is_empty:
            evidence = f"has its metadata in {each.folder}, and none of its modules"
            yield RULE.note(subject, evidence, "Install it again if you use it, or else uninstall it.")


RULE = Rule("missing-module", judge, shared_requests.damaged_packages)
