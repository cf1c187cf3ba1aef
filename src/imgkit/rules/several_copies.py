"""The image has a collective library in more than one version."""

from collections.abc import Iterator

from imgkit.facts.overview import Overview
from imgkit.rules.rule import Rule
from imgkit.util.findings import Finding
from imgkit.util.text import some


def judge(image: Overview, _: None) -> Iterator[Finding]:
    for library in dict.fromkeys(copy.library for copy in image.stack.collectives):
        if len(versions := image.stack.versions_of(library)) > 1:
            yield RULE.note(library, f"the image has {some(versions)}", minor=True)


RULE = Rule("several-copies", judge)
