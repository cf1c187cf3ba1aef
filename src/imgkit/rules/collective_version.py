"""A copy of a collective library could not tell its version."""

from collections.abc import Iterator

from imgkit.base.findings import Finding
from imgkit.facts.overview import Overview
from imgkit.rules.rule import Rule


def judge(image: Overview, _: None) -> Iterator[Finding]:
    for copy in image.stack.collectives:
        if copy.fault:
            yield RULE.note(copy.path, copy.fault)


RULE = Rule("collective-version", judge)
