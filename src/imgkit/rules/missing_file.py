"""A data file that a package installed is gone, as after slimming."""

from collections.abc import Iterator

from imgkit.facts import shared_requests
from imgkit.facts.overview import Overview
from imgkit.guest.probe.read.damage import Damaged
from imgkit.rules.rule import Rule
from imgkit.util.findings import Finding
from imgkit.util.text import some


def judge(image: Overview, damaged: list[Damaged]) -> Iterator[Finding]:
    for each in (each for each in damaged if each.data):
        subject, path = f"{each.name} {each.version}", each.reads.wanted if each.reads else each.data[0]
        cure = f"Install {each.name} again. `imgkit blame IMAGE {path}` names the step that removed the file."
        if each.all_data and each.names:
            evidence = f"has lost all its data, which {each.names} looks for: {some(each.data, 2)}"
            yield RULE.fault(subject, evidence, cure, packages=[each.name])
        elif each.reads:
            evidence = f"lacks {path}, which `import {each.reads.module}` reads in {each.reads.importer}"
            yield RULE.fault(subject, evidence, cure, packages=[each.name], imports=[each.reads.module])
        else:
            yield RULE.note(subject, f"lacks {some(each.data, 2)}", cure, packages=[each.name], minor=not each.names)


RULE = Rule("missing-file", judge, shared_requests.damaged_packages)
