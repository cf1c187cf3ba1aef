"""Which of the rules' findings fail a verification, and how they show among its results."""

import re
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from imgkit.facts.comparison import Comparison
from imgkit.facts.overview import Overview
from imgkit.facts.request import Answer, Request, read
from imgkit.facts.trial import Trial
from imgkit.guest.probe.module_source import CALLED
from imgkit.guest.probe.read import reach
from imgkit.guest.probe.read.metadata import Metadata
from imgkit.guest.probe.read.start import Program, Start
from imgkit.guest.support import canonical
from imgkit.recipe.keys import Accepted
from imgkit.recipe.model import Recipe
from imgkit.rules import entrypoint, missing_module
from imgkit.util import credentials
from imgkit.util.arch import MACHINES
from imgkit.util.findings import Finding, VerifyVerdict
from imgkit.util.text import some
from imgkit.verify.report import RULES, TRIAL, Result

Filter = Callable[[Sequence[Finding]], Sequence[Finding]]
_UNUSED = "accept"
_DISPROVED = "It worked when it was really run, so this is only a note"


class UnknownOriginError(Exception):
    """Says why it is unknown whether the base or the recipe caused a fault."""


class Filters(NamedTuple):
    """Each selects some of the faults. They are slow, so each runs only on the faults that are still undecided."""

    relied_on: Filter
    inherited: Filter
    disproved: Filter = lambda _: ()
    unused: Filter = lambda _: ()


def judge(
    findings: Sequence[Finding],
    accepted: Sequence[Accepted],
    strict: bool,
    filters: Filters,
    used: Container[Accepted] = (),
) -> list[Finding]:
    """`used` are the accepted entries that match something other than a finding."""
    verdicts: dict[Finding, tuple[VerifyVerdict, str]] = {}
    for each in findings:
        if reason := next((entry.reason for entry in accepted if matches(entry, each.kind, each.subject)), None):
            verdicts[each] = ("accepted", reason)
        elif each.severity != "fault":
            verdicts[each] = ("note", "")
        elif each.kind == entrypoint.RULE.name:
            verdicts[each] = ("failed", "it is in the start command")
        elif each.kind == credentials.RULE:
            verdicts[each] = ("failed", "whoever can pull the image can read it")
        elif strict:
            verdicts[each] = ("failed", "--strict is set")
    rest = "the recipe's steps caused it"
    in_order: list[tuple[Filter, VerifyVerdict, str]] = [
        (filters.relied_on, "failed", "the recipe or the start command relies on it"),
        (filters.inherited, "warning", "the base has it too, and the recipe does not rely on it"),
        (filters.unused, "warning", "neither the application nor another package uses it"),
    ]
    try:
        for select, verdict, why in in_order:
            if undecided := [each for each in findings if each not in verdicts]:
                verdicts |= dict.fromkeys(select(undecided), (verdict, why))
    except UnknownOriginError as error:
        rest = f"it may be the recipe's: {error}"
    verdicts = {each: verdicts.get(each, ("failed", rest)) for each in findings}
    wrong = filters.disproved([each for each in findings if verdicts[each][0] == "failed"])
    verdicts |= dict.fromkeys(wrong, ("note", _DISPROVED))
    judged = [
        replace(each, verdict=verdicts[each][0], why=verdicts[each][1], minor=each.minor or each in wrong)
        for each in findings
    ]
    for entry in accepted:
        if entry not in used and not any(matches(entry, each.kind, each.subject) for each in findings):
            cure = "Remove it from `accept`, or correct its subject."
            subject = f"{entry.rule} {entry.subject}"
            judged.append(Finding("note", _UNUSED, subject, "matches no finding", cure, verdict="warning"))
    return judged


def matches(entry: Accepted, kind: str, subject: str) -> bool:
    """A subject such as `torchvision 0.24` is matched without its version too."""
    subjects = (subject, re.sub(r"^(\S+) \d\S*$", r"\1", subject))
    return entry.rule == kind and any(each == entry.subject or fnmatchcase(each, entry.subject) for each in subjects)


def among(faults: Sequence[Finding], earlier: Sequence[Finding]) -> list[Finding]:
    """The faults that an `earlier` one of the same rule covers, such as a library that now lacks less."""
    known = [(each.kind, _words(each)) for each in earlier if each.severity == "fault"]
    told = ((each, _words(each)) for each in faults)
    return [each for each, own in told if any(kind == each.kind and own <= words for kind, words in known)]


def _words(finding: Finding) -> set[tuple[int, str]]:
    parts = (finding.subject, finding.evidence, " ".join(finding.files + finding.packages))
    return {(at, word) for at, part in enumerate(parts) for word in re.split(r"[\s,]+", part) if not word.isdigit()}


def start_result(name: str, kind: str, judged: Sequence[Finding]) -> Result:
    own = (each for each in judged if each.kind == entrypoint.RULE.name and not each.minor)
    comparisons = [_comparison(each, "program", "can start") for each in own]
    comparisons = comparisons or [Comparison("program", "can start", "can start", True)]
    return Result.of(name, kind, comparisons)


def trial_result(trial: Trial) -> Result:
    """Only a failed one fails the verification."""
    has_run = trial.outcome == "ran"
    observed = trial.text if has_run or trial.outcome == "failed" else f"{trial.outcome}: {trial.text}"
    comparisons = [
        Comparison(
            "outcome" if has_run else "its command",
            "runs",
            observed,
            has_run,
            trial.outcome in ("incomplete", "skipped"),
        )
    ]
    comparisons += (Comparison("simulated", "runs", each.text, True) for each in trial.simulated)
    said = [f"found no fault in {some(trial.dry_run)}"] * bool(trial.dry_run)
    said += [f"did not reach {some(trial.unreached, 2)}"] * bool(trial.unreached)
    comparisons += (Comparison("dry run", "finds no fault", each, True) for each in said)
    comparisons += (Comparison("its command", "works", each, False, advisory=True) for each in trial.warnings)
    return replace(Result.of(TRIAL, TRIAL, comparisons), output=trial.log, seconds=trial.seconds)


def rule_results(judged: Sequence[Finding], rules: int) -> list[Result]:
    """One for each rule that has a fault, or else one for all of them."""
    by_rule: dict[str, list[Comparison]] = {}
    for each in judged:
        if each.verdict != "note" and each.kind != entrypoint.RULE.name:
            by_rule.setdefault(each.kind, []).append(_comparison(each, each.subject, "no fault"))
    unused = by_rule.pop(_UNUSED, [])
    results = [Result.of(f"rule {kind}", RULES, comparisons) for kind, comparisons in by_rule.items()]
    results = results or [Result.of("rules", RULES, [Comparison(f"{rules} rules", "no fault", "no fault", True)])]
    return results + [Result.of(_UNUSED, RULES, unused)] * bool(unused)


def _comparison(judged: Finding, subject: str, expected: str) -> Comparison:
    expected = "a finding" if judged.kind == _UNUSED else expected
    return Comparison(subject, expected, judged.text, False, advisory=judged.verdict != "failed")


def relied_on(
    faults: Sequence[Finding], recipe: Recipe, image: Overview, arch: str, ask: Callable[[Request[Any]], Answer[Any]]
) -> list[Finding]:
    """Raises LookupError if the image cannot be asked."""
    subjects = _subjects(recipe, image, arch)
    needs: reach.Needs = ask(Request(read(reach.requirements, subjects), timeout=300)).facts
    packages = _required(needs, image.stack.python, arch)
    suspects = sorted({word for each in faults for word in _names_in(each) if word.startswith("/")})
    others = {*image.stack.system_packages, *(copy.library for copy in image.stack.collectives)}
    others.update(each.name for each in image.stack.conda_records)
    reached = {*packages, *map(canonical, others.intersection(subjects))}
    files = ask(Request(read(reach.files, subjects, packages, suspects), timeout=900)).facts if suspects else []
    return [each for each in faults if any(word in files or canonical(word) in reached for word in _names_in(each))]


def unused(faults: Sequence[Finding], start: Start, metadata: Metadata) -> list[Finding]:
    """The packages that lack a requirement, in an image whose command runs a small application of the user's own."""
    applications = [each.application for each in start.code if not each.is_installed and each.application.files]
    if not applications or any(each.loads_by_name for each in applications):
        return []
    mentioned = {canonical(re.split(r"[^\w.-]", text)[0]) for each in metadata.packages for text in each.requires}
    mentioned.update(canonical(each.module.partition(".")[0]) for own in applications for each in own.imports)
    return [
        each
        for each in faults
        if each.kind == missing_module.RULE.name
        and not mentioned & {canonical(name.partition(".")[0]) for name in (*each.packages, *each.imports)}
    ]


def _names_in(finding: Finding) -> list[str]:
    return [finding.subject, *re.split(r"[\s,]+", finding.subject), *finding.files, *finding.packages]


def _subjects(recipe: Recipe, image: Overview, arch: str) -> list[str]:
    found = set(recipe.named_packages)
    found.update(name for step in recipe.steps for name in step.action.named_packages.system)
    found.update(name for check in recipe.checks if check.arch in (None, arch) for name in check.test.relies_on)
    found.update(_paths(image.start.programs))
    for code in image.start.code:
        found.update([code.entry.subject.partition(":")[0]] * (code.entry.kind in ("module", "app")))
        found.update(each.module for each in code.application.imports if each.when <= CALLED)
    found.update([copy.path for copy in image.stack.collectives if copy.library in found and copy.loads])
    return sorted(filter(None, found))


def _paths(programs: Iterable[Program]) -> list[str]:
    files = [each for each in programs if each.status and each.status.type == "file"]
    return [path for each in files for path in (each.path, *_paths(each.interpreters))]


def _required(needs: reach.Needs, python: str, arch: str) -> list[str]:
    """With all that they require, by the markers and the extras that apply in the image."""
    from imgkit.facts import requirements

    markers = requirements.environment(python, MACHINES.get(arch, arch))
    required = (requirements.needed_by(name, needs.requires, markers) for name in needs.named)
    return sorted(set(needs.named).union(*required) & needs.requires.keys())
