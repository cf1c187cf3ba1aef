"""A module that a package installed is gone, as after slimming, or after removing a wheel that shared its files."""

from collections.abc import Iterator

from imgkit.base.findings import Finding
from imgkit.facts.asking import Request, read
from imgkit.facts.overview import Overview
from imgkit.guest.probe.read import deleted
from imgkit.rules.rule import Rule


def judge(image: Overview, damaged: list[deleted.Damaged]) -> Iterator[Finding]:
    for each in damaged:
        subject = f"{each.name} {each.version}"
        if need := each.need:
            evidence = f"lacks {need.path}, so `import {need.module}` fails in {need.importer}"
            cure = f"Install {each.name} again. `imgkit blame IMAGE {need.path}` names the step that removed the file."
            yield RULE.fault(subject, evidence, cure, packages=[each.name, need.package])
        elif each.is_empty:
            evidence = f"has its metadata in {each.folder}, and none of its modules"
            yield RULE.note(subject, evidence, "Install it again if you use it, or else uninstall it.")


RULE = Rule("missing-module", judge, lambda _: Request(read(deleted.gather), timeout=300))
