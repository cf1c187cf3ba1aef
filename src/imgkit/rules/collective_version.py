"""A copy of a collective library could not tell its version."""

from collections.abc import Iterator

from imgkit.facts.overview import Overview
from imgkit.rules.rule import Rule
from imgkit.util.findings import Finding


def judge(image: Overview, _: None) -> Iterator[Finding]:
    for copy in image.stack.collectives:
        # Where the image was only read, `not-inspected` says that no library was called.
        if copy.fault and not (image.unread and copy.version):
            yield RULE.note(copy.path, copy.fault)


RULE = Rule("collective-version", judge)
