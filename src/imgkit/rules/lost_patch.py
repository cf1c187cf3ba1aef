"""A later step overwrote one of imgkit's patches or shims."""

from collections.abc import Iterator

from imgkit.facts.overview import Overview
from imgkit.rules.rule import Rule
from imgkit.util.findings import Finding


def judge(image: Overview, _: None) -> Iterator[Finding]:
    for entry in image.recorded:
        for seen in entry.comparisons:
            if not seen.ok and entry.kind in ("patch", "shim"):
                subject, evidence = f"{entry.kind} {entry.name}", f"{seen.subject}: {seen.observed}"
                if seen.advisory:  # a file that stayed in its stage may well have been compiled into the image
                    yield RULE.note(subject, evidence)
                else:
                    yield RULE.fault(subject, evidence, "Apply it after that step.")


RULE = Rule("lost-patch", judge)
