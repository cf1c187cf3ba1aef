"""Shows verification reports, and writes them to files."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from imgkit import api
from imgkit.cli import output
from imgkit.util import serialization
from imgkit.util.files import write_whole

_OUTPUT_LINES = 24
_NOTES, _OF_A_RULE = 8, 3


def show(report: api.Report) -> None:
    output.table([_row(result, report) for result in report.results])
    if notes := [each for each in report.notes if not each.minor][:_NOTES]:
        output.say()
        output.table(("note", each.kind, f"{each.subject}: {each.text}") for each in notes)
    if more := sum(not each.minor for each in report.notes) - len(notes):
        output.say(f"The JSON and HTML reports have {more} more notes.")
    told = report.trial.cause if report.trial else ""
    heading = (
        "The dry run found:" if report.trial and "in a dry run" in report.trial.reached else "The trial's log says:"
    )
    for result in (each for each in report.results if each.output and each.output != told):
        output.say(f"\n{heading}" if result.kind == "trial" else f"\nThe output of '{result.name}' ends:")
        quote(result.output)
    if not report.trial:
        output.say(f"\nwarning: {report.untried}")
    if report.rehearsal:
        output.say(f"\nThis is a rehearsal, and cannot be released. {' '.join(report.stands_in_for.split())}".rstrip())
    output.say(f"\n{report.target}: {report.tally}".removeprefix("" if report.results else "\n"))


def quote(text: str) -> None:
    for line in text.splitlines()[-_OUTPUT_LINES:]:
        output.say(f"  | {line}")


def show_incomplete(reports: Sequence[api.Report]) -> None:
    """The last word on an image that has passed, and has not been seen to run as it is."""
    trials = ((each.target, each.trial) for each in reports if each.passed and each.trial)
    output.table(
        (trial.outcome, target, f"no fault was found, but it has not been seen to work: {trial.text}")
        for target, trial in trials
        if trial.outcome != "ran"
    )
    output.table(
        ("warning", each.target, f"a `-v` replaces the image's own {path}, so this pass allows no release")
        for each in reports
        if each.passed
        for path in each.replaced
    )


def _row(result: api.Result, report: api.Report) -> tuple[str, str, str]:
    """A trial goes by its own outcome. What an incomplete one needs is the last word, and is not said here too."""
    if result.kind != "trial" or not (trial := report.trial):
        return result.status.replace("-", " "), result.name, _evidence(result)
    lines = [trial.text if trial.outcome in ("ran", "failed") else trial.reached]
    lines += (f"simulated {each.text}" for each in trial.simulated)
    lines += (f"dry run: {each.observed}" for each in result.comparisons if each.subject == "dry run")
    lines += (f"warning: {each}" for each in trial.warnings)
    return result.status if trial.outcome == "ran" else trial.outcome, result.name, "\n".join(lines)


def _evidence(result: api.Result) -> str:
    shown = [_what_held(result)] if result.status == "passed" else []
    shown += [f"simulated {each.observed}" for each in result.comparisons if each.subject == "simulated"]
    misses = result.misses[:_OF_A_RULE] if result.name.startswith("rule ") else result.misses
    for miss in misses:
        subject = f"warning: {miss.subject}" if miss.advisory else miss.subject
        shown.append(f"{subject}\n  expected {miss.expected}\n  observed {miss.observed}")
    if more := len(result.misses) - len(misses):
        shown.append(f"The JSON and HTML reports have {more} more.")
    place = f"at {result.place}" if result.place and result.status == "failed" else ""
    return "\n".join(filter(None, [result.detail, *shown, place]))


def _what_held(result: api.Result) -> str:
    """One line, but for a service. The JSON and HTML reports have every comparison."""
    held = [each for each in result.comparisons if each.ok and each.subject != "simulated"]
    unchanged = [each for each in held if result.kind == "manifest" and each.observed == "unchanged"]
    parts = [
        each.observed
        if each.subject == "outcome" or each.subject in result.name
        else f"{each.subject}: {each.observed}"
        for each in held
        if each not in unchanged
    ]
    parts += [f"{len(unchanged)} file{'s' * (len(unchanged) > 1)} intact"] if unchanged else []
    if result.kind == "service":
        return "\n".join(" ".join(part.split()) for part in parts)
    line = " ".join("; ".join(parts).split())
    return line if len(line) <= 100 else line[:97] + "..."


def write_json(path: Path | None, reports: Sequence[api.Report], as_list: bool = False) -> None:
    if path and (reports or as_list):
        write_whole(path, serialization.dumps(reports if as_list else reports[0]))


def write(files: Mapping[str, Path], reports: Sequence[api.Report]) -> None:
    """`files` has a path for each format that was asked for."""
    for name, path in files.items() if reports else ():
        write_whole(path, api.format_reports(name, reports))
