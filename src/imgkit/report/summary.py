"""A nightly run in Markdown that also reads well as plain text."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from imgkit.release.nightly import Outcome

_CHANGES_SHOWN = 30
# A word that Markdown, or GitHub, would take for more than text. An underscore within a word is plain.
_MARKUP = re.compile(r"[\\`*\[\]<&~$@]|://|www\.|^[#>]\S|(?<![^\W_])_|_(?![^\W_])")


def nightly_summary(outcomes: Sequence[Outcome]) -> str:
    tally = ", ".join(f"{count} {status}" for status, count in Counter(each.status for each in outcomes).items())
    ordered = sorted(outcomes, key=lambda each: each.status != "failed")
    lines = [f"# Nightly run: {tally or 'no targets'}", "", "| Target | Result | Why |", "|---|---|---|"]
    lines += [f"| {_text(each.target)} | {each.status} | {_text(each.why.replace('|', '¦'))} |" for each in ordered]
    lines += [line for each in ordered if each.status != "unchanged" for line in _section(each)]
    return "\n".join(lines) + "\n"


def _section(outcome: Outcome) -> Iterator[str]:
    yield from ("", f"## {_text(outcome.target)}", "")
    if outcome.bisection:
        yield from (f"- {_text(line)}" for line in outcome.bisection.lines)
    if outcome.status == "published":
        yield from (f"- `{name}`" for name in (*outcome.tags, outcome.image))
    else:
        yield from [f"- Rebuilt because {_text('; '.join(outcome.reasons))}"] * bool(outcome.reasons)
        yield from [f"- `nightly` still names the last image that passed, `{outcome.image}`"] * bool(outcome.image)
    if outcome.pull:
        yield f"- {_text(outcome.pull.text)}"
    if report := outcome.report:
        yield f"- Checks: {report.tally}"
        for result in report.having("failed"):
            yield f"  - failed: {_text(result.name)}: {_text(result.error)}"
        warnings = [(result.name, miss) for result in report.having("passed") for miss in result.misses]
        for name, miss in warnings[:_CHANGES_SHOWN]:
            yield f"  - warning: {_text(f'{name}: {miss.subject}: {miss.observed}')}"
        if len(warnings) > _CHANGES_SHOWN:
            yield f"  - and {len(warnings) - _CHANGES_SHOWN} more warnings"
    yield from (f"- Note: {_text(note)}" for note in outcome.patch_notes)
    for change in outcome.changes[:_CHANGES_SHOWN]:
        sides = " → ".join(_text(side or "none") for side in (change.before, change.after))
        yield f"- {change.kind} {change.section} {_text(change.name)}: {sides}"
    if len(outcome.changes) > _CHANGES_SHOWN:
        yield f"- and {len(outcome.changes) - _CHANGES_SHOWN} more changes"
    if outcome.error:
        yield from ("", fence := _fence(outcome.error, 3), outcome.error, fence)


def _text(text: str) -> str:
    """Such words become code, and so need no backslashes."""
    return " ".join(_code(word) if _MARKUP.search(word) else word for word in text.split())


def _code(word: str) -> str:
    fence, space = _fence(word, 1), " " * ("`" in word)
    return f"{fence}{space}{word}{space}{fence}"


def _fence(text: str, least: int) -> str:
    return "`" * max(least, *(len(run) + 1 for run in re.findall("`*", text)))
