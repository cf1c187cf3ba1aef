"""A later step overwrote one of imgkit's patches or shims."""

from collections.abc import Iterator

from imgkit.base.findings import Finding
from imgkit.facts.overview import Overview
from imgkit.rules.rule import Rule


def judge(image: Overview, _: None) -> Iterator[Finding]:
    for entry in image.recorded:
        for seen in entry.comparisons:
            if not seen.ok and entry.kind in ("patch", "shim"):
                yield RULE.fault(
                    f"{entry.kind} {entry.name}", f"{seen.subject}: {seen.observed}", "Apply it after that step."
                )


RULE = Rule("lost-patch", judge)
