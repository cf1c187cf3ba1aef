"""Runs the rules on an image that is being verified, and weighs what they predict against what really ran."""

import contextlib
import functools
import posixpath
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from imgkit.engine.client import Engine
from imgkit.engine.container import ContainerSettings
from imgkit.facts import needs, shared_requests
from imgkit.facts.needs import Needs
from imgkit.facts.overview import Overview
from imgkit.facts.request import Request, read
from imgkit.facts.stack import Stack
from imgkit.facts.trial import Trial, TrialRun
from imgkit.fit.verdict import unread
from imgkit.guest.probe import distributions
from imgkit.guest.probe.read.metadata import Metadata
from imgkit.recipe.model import Recipe
from imgkit.rules import entrypoint, toolkit_python
from imgkit.rules.builtin import RULES
from imgkit.rules.runner import RuleRunner
from imgkit.util.errors import CheckError
from imgkit.util.findings import Finding
from imgkit.verify import base_image, credentials, fit_facts, policy, runs_on
from imgkit.verify.collect.collector import PYTHONS, Collector
from imgkit.verify.collect.overview import examine
from imgkit.verify.fit_facts import FitFacts
from imgkit.verify.options import Conditions
from imgkit.verify.report import Result
from imgkit.verify.trial import dry_run, imports, misplaced
from imgkit.verify.trial.diagnosis import setting_of
from imgkit.verify.trial.imports import Importer


class RuleResults(NamedTuple):
    """`hosts` are the results of the recipe's `runs_on`. `trial` is the whole of it, with its imports."""

    stack: Stack
    findings: list[Finding]
    needs: Needs | None
    hosts: list[Result]
    trial: Trial


def apply(engine: Engine, recipe: Recipe, collector: Collector, conditions: Conditions, tried: TrialRun) -> RuleResults:
    """Raises CheckError if a rule lacks its facts. The manifest is left out, since it has results of its own."""
    known, image, settings = recipe.scope.known, collector.image, recipe.settings
    runner = RuleRunner(RULES.values(), known)
    of_needs = runner.add(needs.request(image.env, image.user, known))
    of_metadata = runner.add(shared_requests.package_metadata(known))
    of_toolkits = runner.add(toolkit_python.asks(known))
    # Real imports take the place of following them through the packages.
    overview, answers = examine(collector, known, runner.requests, deep=bool(settings.trial.skip))
    findings = runner.findings(overview, answers.__getitem__)
    if not recipe.only_checks:
        findings += credentials.findings(engine, recipe, image, conditions.options.secrets)
    as_user = Collector(engine, image, collector.pythons, ContainerSettings(), environment=collector.environment)
    importer = Importer(as_user, known, settings.trial.timeout, settings.trial.env, conditions.of_trial)

    def of_base() -> Collector | None:
        # The recipe's own interpreter may be one that its steps made, which the base lacks.
        return base_image.collector(engine, recipe, image, list(dict.fromkeys([settings.python, *PYTHONS])))

    trial, setting = tried.trial, setting_of(image, known, settings.trial.env, conditions.of_trial)
    context = recipe.context_top if recipe.own else recipe.path.parent
    elsewhere = functools.cache(lambda error: next(misplaced.notes(error, setting, collector, context), ""))
    if trial.needs == "mount" and (note := elsewhere(f"{trial.cause} {trial.subject}")):
        trial = replace(trial, outcome="failed", needs="", supply=note)
    elif trial.outcome == "failed" and not trial.supply and "No module named" in trial.cause:
        trial = replace(trial, supply=elsewhere(trial.cause))
    if trial.outcome in ("ran", "incomplete") and overview.stack.python:
        if tried.is_bare:
            installed = _installed(recipe, overview, answers[of_metadata].facts, of_base)
            trial = importer.packages(trial, installed, _not_imported(recipe, findings))
        if trial.outcome != "failed":
            trial = importer.rest(trial, overview.start, answers[of_toolkits].facts)
        if trial.outcome != "failed" and settings.trial.dry_run:
            trial = dry_run.after(trial, tried, overview.start, as_user, setting, conditions.of_trial, elsewhere)

    def relied_on(faults: Sequence[Finding]) -> list[Finding]:
        try:
            return policy.relied_on(faults, recipe, overview, image.arch, collector.one)
        except LookupError as error:
            raise policy.UnknownOriginError(str(error)) from None

    def inherited(faults: Sequence[Finding]) -> list[Finding]:
        if recipe.only_checks:  # no step of its own can have caused one
            return list(faults)
        try:
            return policy.among(faults, _of_base(of_base(), overview, faults))
        except CheckError as error:
            raise policy.UnknownOriginError(f"{error.cause}; pull the base, and verify again") from None

    def disproved(faults: Sequence[Finding]) -> list[Finding]:
        working = importer.working(name for each in faults for name in each.imports)
        has_started = (
            trial.outcome == "ran" and not settings.trial.args and (trial.finished or bool(conditions.of_trial))
        )
        return [
            each
            for each in faults
            if (each.imports and working.issuperset(each.imports))
            or (each.kind == entrypoint.RULE.name and has_started and entrypoint.FOR_INPUT not in each.evidence)
        ]

    needed = fit_facts.needs_of(overview, image.arch, answers[of_needs], settings.accept, disproved)
    facts = FitFacts(overview.stack, needed) if needed else unread(answers[of_needs].error)
    results, used = runs_on.results(runs_on.Verification(engine, recipe, collector, conditions, facts))
    unused = functools.partial(policy.unused, start=overview.start, metadata=answers[of_metadata].facts)
    filters = policy.Filters(relied_on, inherited, disproved, unused if trial.needs != "mount" else lambda _: ())
    judged = policy.judge(findings, settings.accept, conditions.options.strict, filters, used)
    return RuleResults(overview.stack, judged, needed, results, _weighed(trial, judged, overview.stack, needed))


def _installed(
    recipe: Recipe, image: Overview, metadata: Metadata, of_base: Callable[[], Collector | None]
) -> set[str]:
    """The packages that the recipe installs: by name, or through a file or a script, and then not as a requirement."""
    named = set(recipe.named_packages) & image.stack.packages.keys()
    may_install = recipe.own or any(step.action.takes_constraints for step in recipe.steps)
    if may_install and (others := imports.outermost(metadata, image.stack.python) - named):
        with contextlib.suppress(CheckError, LookupError):  # the base cannot be had
            before = collector.one(Request(read(distributions.versions))).facts if (collector := of_base()) else {}
            named |= {name for name in others if before.get(name) != image.stack.packages.get(name)}
    return named


def _not_imported(recipe: Recipe, findings: Sequence[Finding]) -> list[str]:
    """What an `imports` check leaves out, and the packages of faults that the recipe accepts."""
    excepted = [name for check in recipe.checks for name in getattr(check.test, "excepted", ())]
    for each in findings:
        if any(policy.matches(entry, each.kind, each.subject) for entry in recipe.settings.accept):
            in_paths = re.findall(r"-packages/(\w+)", " ".join((each.subject, *each.files)))
            excepted += [*each.packages, *each.imports, *in_paths, each.subject.partition(" ")[0]]
    return excepted


def _weighed(trial: Trial, judged: Sequence[Finding], stack: Stack, needed: Needs | None) -> Trial:
    """The trial, with its outcome corrected where the rules know why the command stopped."""
    if trial.outcome == "failed":
        for each in (each for each in judged if each.kind == entrypoint.RULE.name and each.verdict == "accepted"):
            if posixpath.basename(each.subject) in trial.cause + trial.log:
                return replace(trial, outcome="incomplete", needs="mount", supply=f"Accepted: {each.why}")
    is_for_cpu = (
        stack.torch and stack.torch.platform == stack.platform == "cpu" and needed and not needed.contents.binaries
    )
    if trial.needs == "device" and is_for_cpu:
        cure = "The image has only the CPU build of torch, so no host can give it a device. Install a build for that."
        return replace(trial, outcome="failed", needs="", supply=cure)
    return trial


def _of_base(collector: Collector | None, image: Overview, faults: Sequence[Finding]) -> list[Finding]:
    if not collector:
        return []
    kinds = {each.kind for each in faults}
    runner = RuleRunner((rule for rule in RULES.values() if rule.name in kinds), image.known)
    overview, answers = examine(collector, image.known, runner.requests)
    return runner.findings(overview, answers.__getitem__)
