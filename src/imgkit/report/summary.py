"""A nightly run in Markdown."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from imgkit.release.nightly import Outcome

_CHANGES_SHOWN = 30


def nightly_summary(outcomes: Sequence[Outcome]) -> str:
    tally = ", ".join(f"{count} {status}" for status, count in Counter(each.status for each in outcomes).items())
    lines = [f"# Nightly run: {tally or 'no targets'}", "", "| Target | Result | Why |", "|---|---|---|"]
    lines += [f"| {_text(each.target)} | {each.status} | {_text('; '.join(each.reasons))} |" for each in outcomes]
    lines += [line for each in outcomes if each.status != "unchanged" for line in _section(each)]
    return "\n".join(lines) + "\n"


def _section(outcome: Outcome) -> Iterator[str]:
    yield from ("", f"## {_text(outcome.target)}", "")
    if outcome.status == "published":
        yield from (f"- `{name}`" for name in (*outcome.tags, outcome.image))
    if report := outcome.report:
        yield f"- Checks: {report.tally}"
        for result in report.having("failed"):
            yield f"  - {_text(result.name)}: {_text('; '.join(miss.text for miss in result.misses) or result.detail)}"
        warnings = [(result.name, miss) for result in report.having("passed") for miss in result.misses]
        for name, miss in warnings[:_CHANGES_SHOWN]:
            yield f"  - warning: {_text(f'{name}: {miss.subject}: {miss.observed}')}"
        if len(warnings) > _CHANGES_SHOWN:
            yield f"  - and {len(warnings) - _CHANGES_SHOWN} more warnings"
    yield from (f"- **{_text(note)}**" for note in outcome.patch_notes)
    for change in outcome.changes[:_CHANGES_SHOWN]:
        sides = " → ".join(_text(side or "none") for side in (change.before, change.after))
        yield f"- {change.kind} {change.section} {_text(change.name)}: {sides}"
    if len(outcome.changes) > _CHANGES_SHOWN:
        yield f"- and {len(outcome.changes) - _CHANGES_SHOWN} more changes"
    if outcome.error:
        fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", outcome.error)))
        yield from ("", fence, outcome.error, fence)


def _text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", " ".join(text.split()))
