"""Verifies an image against a recipe."""

from dataclasses import dataclass, field, replace
from typing import Any

from imgkit.base.credentials import Redactor, secrets_among
from imgkit.base.findings import Finding
from imgkit.checks.check import Check, Scope
from imgkit.engine.client import Engine
from imgkit.engine.container import ContainerSettings, UnstartableError
from imgkit.engine.image import Image
from imgkit.engine.survey import survey
from imgkit.facts import stack
from imgkit.facts.asking import Answer, Request, run
from imgkit.facts.comparison import Comparison
from imgkit.facts.service import Serve
from imgkit.guest.probe.run import hold as hold_facts
from imgkit.guest.probe.run import manifest as manifest_facts
from imgkit.oci import labels
from imgkit.recipe.model import Recipe
from imgkit.rules import entrypoint
from imgkit.verify import devices, manifest, service, startup
from imgkit.verify.fingerprint import checks_hash
from imgkit.verify.gather import gather
from imgkit.verify.report import Report, Result, Status, now


@dataclass(frozen=True)
class VerifyOptions:
    """`device` attaches the platform's hardware. Checks have no network unless `network` names one.

    `secrets` are blanked wherever a check prints them.
    """

    device: bool = False
    network: str = "none"
    secrets: tuple[str, ...] = field(default=(), repr=False)


def verify(engine: Engine, recipe: Recipe, image: Image, reference: str, options: VerifyOptions) -> Report:
    report = Report(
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
    )
    try:
        report = _complete(report, engine, recipe, image, options)
    except UnstartableError as error:
        fault = entrypoint.RULE.fault(reference, error.cause, error.advice)
        report = replace(report, results=(_startup_result(fault),))
    redact = Redactor([*options.secrets, *secrets_among(image.env)])
    results = tuple(result.redacted(redact) for result in report.results)
    return replace(report, results=results, passed=all(result.status != "failed" for result in results), created=now())


def _complete(report: Report, engine: Engine, recipe: Recipe, image: Image, options: VerifyOptions) -> Report:
    checks = [check for check in recipe.checks if check.arch in (None, image.arch)]
    results: dict[int, Result] = {}
    settings = ContainerSettings(network=options.network)
    lack = ""
    if options.device:
        attachment = survey(engine, image, recipe.platform)
        lack = attachment.lack(recipe.platform)
        settings = settings if lack else ContainerSettings(network=options.network, attachment=attachment)
    for number, check in enumerate(checks):
        if check.needs_device and (lack or not options.device):
            results[number] = _unrun(check, "failed" if lack else "skipped", lack or "needs a device; use --device")

    asked = {number: check for number, check in enumerate(checks) if number not in results}
    scope = recipe.scope
    held = recipe.settings.hold
    of_manifest, of_stack = Request(run(manifest_facts.gather), timeout=300), stack.request(scope.known)
    of_holds = Request(run(hold_facts.gather, list(held)), timeout=300) if held else None
    of_start = startup.request(image) if recipe.settings.entrypoint else None
    proof = devices.request(recipe.platform) if settings.attachment else None
    of_checks = {number: check.request(scope) for number, check in asked.items()}
    own: list[Request[Any] | None] = [of_manifest, of_stack, of_holds, of_start, proof]
    probed = [request for request in of_checks.values() if not isinstance(request.question, Serve)]
    answers = gather(engine, image, [*filter(None, own), *probed], [recipe.settings.python], settings)
    lack = devices.lack(answers[proof]) if proof else lack
    for number, check in asked.items():
        request = of_checks[number]
        if lack and check.needs_device:
            results[number] = _unrun(check, "failed", lack)
        elif isinstance(request.question, Serve):
            results[number] = _judge(check, service.answer(engine, image, request, settings), scope)
        else:
            results[number] = _judge(check, answers[request], scope)

    found, installed = manifest.Manifest.read(answers[of_manifest]), answers[of_stack]
    listed = manifest.results(recipe, image.arch, found)
    listed += [manifest.hold_result(held, answers[of_holds])] if of_holds else []
    if of_start:
        listed.append(_startup_result(entrypoint.fault(startup.facts(engine, image, answers[of_start]))))
    if lack:
        listed.append(Result("hardware", "device", "failed", detail=lack, device=True))
    listed += [results[number] for number in sorted(results)]
    listed += [_unrun(check, "not-rehearsed", "needs the vendor's software") for check in recipe.not_rehearsed]
    return replace(
        report,
        device=options.device and not lack,
        results=tuple(listed),
        patches=found.patches,
        resolved=labels.resolved(image.labels) | found.resolved,
        stack=None if installed.error else stack.read(installed.facts, image, found.outcomes, scope.known),
    )


def _startup_result(fault: Finding | None) -> Result:
    observed = f"{fault.evidence}. {fault.cure}" if fault else "can start"
    comparison = Comparison("program", "can start", observed, not fault)
    return Result("entrypoint", "startup", "failed" if fault else "passed", (comparison,))


def _unrun(check: Check, status: Status, why: str) -> Result:
    return Result(check.title, check.test.kind, status, detail=why, place=str(check.place), device=check.needs_device)


def _judge(check: Check, answer: Answer[Any], scope: Scope) -> Result:
    comparisons = check.judge(answer, scope)
    passed = all(comparison.ok or comparison.advisory for comparison in comparisons)
    output = "" if passed else "\n".join(filter(None, (answer.stdout.strip(), answer.stderr.strip())))
    return Result(
        check.title,
        check.test.kind,
        "passed" if passed else "failed",
        tuple(comparisons),
        output=output,
        place=str(check.place),
        device=check.needs_device,
        seconds=round(answer.seconds, 3),
    )
