"""The image has no Python to run the probe, so most rules saw nothing."""

from collections.abc import Iterator

from imgkit.base.findings import Finding
from imgkit.facts.overview import Overview
from imgkit.rules.rule import Rule


def judge(image: Overview, _: None) -> Iterator[Finding]:
    if image.unread:
        yield RULE.note("native libraries and packages", image.unread)


RULE = Rule("not-inspected", judge)
