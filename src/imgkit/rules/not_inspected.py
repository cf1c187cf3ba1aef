"""The image was read from its layers, and some things only a running process can tell."""

from collections.abc import Iterator

from imgkit.facts.overview import Overview
from imgkit.rules.rule import Rule
from imgkit.util.findings import Finding


def judge(image: Overview, _: None) -> Iterator[Finding]:
    if image.unread:
        yield RULE.note("what only running it can tell", image.unread)


RULE = Rule("not-inspected", judge)
