"""Verifies an image against a recipe."""

import contextlib
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any

from imgkit.base.credentials import Redactor, secrets_among
from imgkit.base.errors import CheckError
from imgkit.base.text import some
from imgkit.checks.check import Check, Scope
from imgkit.checks.starting import is_untried, started
from imgkit.engine.client import Engine
from imgkit.engine.container import ContainerSettings, UnstartableError
from imgkit.engine.image import Image
from imgkit.engine.survey import survey
from imgkit.facts.asking import Answer, Request, read, run
from imgkit.facts.comparison import Comparison
from imgkit.facts.service import Serve
from imgkit.facts.size import Measure, Size
from imgkit.guest.probe.read import manifest as manifest_facts
from imgkit.guest.probe.run import hold as hold_facts
from imgkit.oci import labels
from imgkit.recipe.model import Recipe
from imgkit.recipe.pins import StepPins
from imgkit.rules import entrypoint, registry
from imgkit.verify import devices, loading, locked, manifest, ruling, verdicts
from imgkit.verify.fingerprint import checks_hash
from imgkit.verify.gather import gather
from imgkit.verify.report import RULES, START, Judged, Report, Result, Status, now

_SIZES_KEPT = 40
_UNSTARTED = {
    "nothing": "never started: it was only read. A `service` check starts it.",
    "entrypoint": "never started: the entrypoint ran, but with a check's arguments. A bare `service` check starts it.",
}


@dataclass(frozen=True)
class VerifyOptions:
    """`device` attaches the platform's hardware. Checks have no network unless `network` names one.

    `secrets` are blanked wherever a check prints them. With `strict`, every fault that a rule finds counts.
    `packages` are the pins that the image must have been built with.
    """

    device: bool = False
    network: str = "none"
    secrets: tuple[str, ...] = field(default=(), repr=False)
    strict: bool = False
    packages: tuple[StepPins, ...] = ()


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
        strict=options.strict,
        packages=options.packages,
    )
    try:
        with _meanwhile(engine, lambda: ruling.apply(engine, recipe, image, options.strict)) as ruled:
            report = _with_rules(_complete(report, engine, recipe, image, options), ruled, recipe, image)
    except UnstartableError as error:
        fault = Judged.of(entrypoint.RULE.fault(reference, error.cause, error.advice), "failed", "")
        result = verdicts.start_result("entrypoint", "startup", [fault], "")
        report = replace(report, results=(result,), findings=(fault,))
    redact = Redactor([*options.secrets, *secrets_among(image.env)])
    results = tuple(result.redacted(redact) for result in report.results)
    report = replace(report, size=report.size and report.size.redacted(redact))
    report = replace(report, results=results, findings=tuple(each.redacted(redact) for each in report.findings))
    report = replace(report, needs=report.needs and report.needs.redacted(redact))
    return replace(report, passed=all(result.status != "failed" for result in results), created=now())


@contextlib.contextmanager
def _meanwhile(engine: Engine, work: Callable[[], ruling.Ruled]) -> Iterator[Future[ruling.Ruled]]:
    """The rules have a container of their own, so they need not wait for the checks."""
    with ThreadPoolExecutor(1) as pool:
        try:
            yield pool.submit(work)
        except KeyboardInterrupt:
            engine.cancel()
            raise


def _with_rules(report: Report, ruled: Future[ruling.Ruled], recipe: Recipe, image: Image) -> Report:
    """Adds the start and the rules. The start of a recipe's own entrypoint follows the manifest's results."""
    results = list(report.results)
    try:
        seen, judged, needs, hosts = ruled.result()
    except CheckError as error:
        return replace(report, results=(*results, Result("rules", RULES, "failed", detail=error.cause)))
    unstarted = _UNSTARTED[report.started or ""] if is_untried(report.started, image.entrypoint, image.cmd) else ""
    if recipe.settings.entrypoint:
        after = sum(result.kind == manifest.KIND for result in results)
        results.insert(after, verdicts.start_result("entrypoint", "startup", judged, unstarted))
    elif image.entrypoint or image.cmd:
        results.append(verdicts.start_result(START, START, judged, unstarted))
    return replace(
        report,
        needs=needs,
        results=(*results, *hosts, *verdicts.rule_results(judged, len(registry.RULES))),
        rules=tuple(registry.RULES),
        findings=tuple(judged),
        stack=replace(seen, patches={patch.name: patch.outcome for patch in report.patches}),
    )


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
    of_manifest = Request(read(manifest_facts.gather), timeout=300)
    of_holds = Request(run(hold_facts.gather, list(held)), timeout=300) if held else None
    proof = devices.request(recipe.platform) if settings.attachment else None
    of_checks = {number: check.request(scope) for number, check in asked.items()}
    of_loads = loading.request(image, held) if held or any(step.action.asserts for step in recipe.steps) else None
    own: list[Request[Any] | None] = [of_loads, of_manifest, of_holds, proof]
    probed = [request for request in of_checks.values() if not isinstance(request.question, Serve | Measure)]
    answers = gather(engine, image, [*filter(None, own), *probed], [recipe.settings.python], settings)
    lack = devices.lack(answers[proof]) if proof else lack
    measured = (
        _measure(engine, image) if any(isinstance(each.question, Measure) for each in of_checks.values()) else Answer()
    )
    for number, check in asked.items():
        request = of_checks[number]
        if lack and check.needs_device:
            results[number] = _unrun(check, "failed", lack)
        elif isinstance(request.question, Serve):
            from imgkit.verify import service

            results[number] = _judge(check, service.answer(engine, image, request, settings), scope)
        elif isinstance(request.question, Measure):
            results[number] = _judge(check, measured, scope)
        else:
            results[number] = _judge(check, answers[request], scope)

    found = manifest.Manifest.read(answers[of_manifest])
    loads = loading.complete(engine, recipe, image, answers[of_loads] if of_loads else None, found.has_modules)
    listed = manifest.results(recipe, image.arch, found, loads)
    listed += locked.results(recipe, image.arch, found, options.packages)
    listed += [manifest.hold_result(held, answers[of_holds], loads)] if of_holds else []
    if lack:
        listed.append(Result("hardware", "device", "failed", detail=lack, device=True))
    listed += [results[number] for number in sorted(results)]
    listed += [_unrun(check, "not-rehearsed", "needs the vendor's software") for check in recipe.not_rehearsed]
    ran = [check for check in asked.values() if not (lack and check.needs_device)]
    return replace(
        report,
        device=options.device and not lack,
        results=tuple(listed),
        patches=found.patches,
        resolved=labels.resolved(image.labels) | found.resolved,
        started=started(ran, image.entrypoint, image.cmd),
        size=measured.found and measured.found.largest(_SIZES_KEPT),
    )


def _measure(engine: Engine, image: Image) -> Answer[Size]:
    """From the layers, since each store counts an image's size in its own way."""
    from imgkit.layers.opening import in_engine
    from imgkit.size.measuring import measure

    begun = time.monotonic()
    size = measure(in_engine(engine, image))
    return Answer(size, seconds=time.monotonic() - begun)


def _unrun(check: Check, status: Status, why: str) -> Result:
    return Result(check.title, check.test.kind, status, detail=why, place=str(check.place), device=check.needs_device)


def _judge(check: Check, answer: Answer[Any], scope: Scope) -> Result:
    comparisons = check.judge(answer, scope)
    if answer.unread and check.test.kind != "file":
        guess = f"worked out from files, given {some(answer.unread)}"
        comparisons = [*comparisons, Comparison("where packages are", "told by Python", guess, False, advisory=True)]
    result = Result.of(check.title, check.test.kind, comparisons, str(check.place))
    said = (answer.stdout.strip(), answer.stderr.strip()) if result.status == "failed" else ()
    output = "\n".join(filter(None, said))
    return replace(result, output=output, device=check.needs_device, seconds=round(answer.seconds, 3))
