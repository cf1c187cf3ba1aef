"""Makes a verification's report of what the checks and the rules found."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from imgkit.checks.check import Check, Scope
from imgkit.engine.container import UnstartableError
from imgkit.engine.image import Image
from imgkit.facts.comparison import Comparison
from imgkit.facts.request import Answer
from imgkit.facts.size import Size
from imgkit.facts.trial import Trial
from imgkit.recipe.model import Recipe
from imgkit.registry import labels
from imgkit.rules import builtin, entrypoint
from imgkit.util.credentials import Redactor, secrets_among
from imgkit.util.errors import CheckError
from imgkit.util.text import some
from imgkit.verify import disk_space, locked_packages, manifest, policy
from imgkit.verify.checks import CheckAnswers
from imgkit.verify.fingerprint import checks_hash
from imgkit.verify.options import Conditions, VerifyOptions
from imgkit.verify.report import HARDWARE, RULES, START, Report, Result, Started, Status, now
from imgkit.verify.rules import RuleResults

_SIZES_KEPT = 40


def report(
    recipe: Recipe,
    image: Image,
    reference: str,
    conditions: Conditions,
    trial: Trial,
    checked: CheckAnswers | UnstartableError,
    ruled: Callable[[], RuleResults],
) -> Report:
    options = conditions.options
    made = Report(
        target=recipe.target,
        image=image.id,
        identity=image.identity,
        reference=reference,
        arch=image.arch,
        platform=recipe.platform.name,
        passed=False,
        rehearsal=recipe.is_rehearsal or labels.is_rehearsal(image.labels),
        stands_in_for=recipe.settings.stands_in_for.strip(),
        checks_hash=checks_hash(recipe),
        strict=options.strict,
        packages=options.packages,
        trial=trial,
        started=_started(recipe, image, trial),
        network=options.network,
        mounts=conditions.mounts,
    )
    if isinstance(checked, CheckAnswers):
        made = _with_rules(_with_checks(made, checked, recipe, image, options), ruled, recipe, image)
    else:
        fault = replace(entrypoint.RULE.fault(reference, checked.cause, checked.advice), verdict="failed")
        made = replace(made, results=(policy.start_result("entrypoint", "startup", [fault]),), findings=(fault,))
        made = replace(
            made, trial=replace(trial, outcome="failed", reached="no container of it starts", cause=checked.cause)
        )
    given = [image.env, recipe.settings.trial.env, *(each.env for each in recipe.checks)]
    redact = Redactor([*options.secrets, *(secret for env in given for secret in secrets_among(env))])
    results = tuple(result.redacted(redact) for result in made.results)
    disk_space.refuse_lack_of_room(results)
    return replace(
        made,
        passed=not made.having("failed"),
        created=now(),
        results=results,
        findings=tuple(each.redacted(redact) for each in made.findings),
        size=made.size and made.size.redacted(redact),
        needs=made.needs and made.needs.redacted(redact),
        trial=made.trial and made.trial.redacted(redact),
    )


def _started(recipe: Recipe, image: Image, trial: Trial) -> Started | None:
    if not (image.entrypoint or image.cmd):
        return None
    if trial.outcome == "skipped" or (recipe.settings.trial.args and not image.entrypoint):
        return "nothing"
    return "entrypoint" if recipe.settings.trial.args else "command"


def _with_checks(report: Report, checked: CheckAnswers, recipe: Recipe, image: Image, options: VerifyOptions) -> Report:
    answers, lack, found, loads, holds = checked
    scope = recipe.scope
    listed = manifest.results(recipe, image.arch, found, loads)
    listed += locked_packages.results(recipe, image.arch, found, options.packages)
    listed += [manifest.hold_result(recipe.settings.hold, holds, loads)] if holds else []
    if lack:
        listed.append(Result("hardware", HARDWARE, "failed", detail=lack, device=True))
    listed += [
        judge(check, answer, scope)
        if answer
        else _unrun(check, "failed" if lack else "skipped", lack or "needs a device; use --device")
        for check, answer in answers
    ]
    listed += [_unrun(check, "not-rehearsed", "needs the vendor's software") for check in recipe.not_rehearsed]
    sizes = (answer.found for _, answer in answers if answer and isinstance(answer.found, Size))
    return replace(
        report,
        device=options.device and not lack,
        results=tuple(listed),
        patches=found.patches,
        resolved=labels.resolved(image.labels) | found.resolved,
        size=next((size.largest(_SIZES_KEPT) for size in sizes), None),
    )


def _with_rules(report: Report, ruled: Callable[[], RuleResults], recipe: Recipe, image: Image) -> Report:
    """Adds the start, the trial and the rules. That of a recipe's own entrypoint follows the manifest's results."""
    results = list(report.results)
    try:
        seen, judged, needs, hosts, trial = ruled()
    except CheckError as error:
        tried = [policy.trial_result(report.trial)] if report.trial else []
        return replace(report, results=(*results, *tried, Result("rules", RULES, "failed", detail=error.cause)))
    if recipe.settings.entrypoint:
        after = sum(result.kind == manifest.KIND for result in results)
        results.insert(after, policy.start_result("entrypoint", "startup", judged))
    elif image.entrypoint or image.cmd:
        results.append(policy.start_result(START, START, judged))
    return replace(
        report,
        needs=needs,
        trial=trial,
        results=(*results, policy.trial_result(trial), *hosts, *policy.rule_results(judged, len(builtin.RULES))),
        rules=tuple(builtin.RULES),
        findings=tuple(judged),
        stack=replace(seen, patches={patch.name: patch.outcome for patch in report.patches}),
    )


def _unrun(check: Check, status: Status, why: str) -> Result:
    return Result(check.title, check.test.kind, status, detail=why, place=str(check.place), device=check.needs_device)


def judge(check: Check, answer: Answer[Any], scope: Scope) -> Result:
    comparisons = check.judge(answer, scope)
    if answer.unread and check.test.kind != "file":
        guess = f"worked out from files, given {some(answer.unread)}"
        comparisons = [*comparisons, Comparison("where packages are", "told by Python", guess, False, advisory=True)]
    if answer.simulated:
        comparisons = [*comparisons, Comparison("device", "simulated", answer.simulated, True)]
    result = Result.of(check.title, check.test.kind, comparisons, str(check.place))
    if result.status == "failed" and answer.gpu_limit:
        return _unrun(check, "skipped", f"incomplete on {answer.simulated}. {answer.gpu_limit}")
    said = (answer.stdout.strip(), answer.stderr.strip()) if result.status == "failed" else ()
    output = "\n".join(filter(None, said))
    return replace(result, output=output, device=check.needs_device, seconds=round(answer.seconds, 3))
