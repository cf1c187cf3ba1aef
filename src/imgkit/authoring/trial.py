"""Tries a new recipe's checks on the image that they were made from."""

from collections.abc import Sequence

from imgkit.authoring.first_checks import Proposal
from imgkit.build import pipeline, site
from imgkit.build.failed_step import SHELL_ADVICE
from imgkit.build.options import BuildOptions
from imgkit.checks.check import NOTHING
from imgkit.engine.client import Engine, Engines
from imgkit.engine.image import Image
from imgkit.recipe.model import Recipe
from imgkit.recipe.pins import Pins
from imgkit.util.errors import BuildError, EngineError
from imgkit.util.progress import Progress
from imgkit.verify.conditions import Conditions
from imgkit.verify.options import VerifyOptions
from imgkit.verify.report import Judged, Result
from imgkit.verify.run import verify

_UNWRITTEN = "No recipe was written. --no-build writes one without checks."


def image_of(recipe: Recipe, named: str | None, network: str | None, progress: Progress) -> tuple[Engine, Image]:
    """The image of that name, or else the one that the recipe builds. That gets no tag, since it is not verified."""
    engines = Engines()
    try:
        engine = engines.get()
    except EngineError as error:
        raise EngineError(error.cause, advice=error.advice + ("" if named else f"\n{_UNWRITTEN}")) from None
    if named:
        return engine, engine.image(named)
    built = pipeline.build(engines, recipe, Pins(), BuildOptions(tags=(), verify=False, network=network), progress)
    if built.error or not built.image:
        failure = BuildError(built.error.partition(SHELL_ADVICE)[0], advice=_UNWRITTEN)
        failure.exit_code = built.exit_code
        raise failure
    return engine, engine.image(built.image)


def tried(
    engine: Engine, image: Image, recipe: Recipe, proposals: Sequence[Proposal], progress: Progress
) -> tuple[list[Proposal], list[Judged]]:
    """The checks, each with its failure, and the faults that keep the image from passing."""
    progress.step(recipe.target, "try its first checks")
    conditions = Conditions(recipe, image.arch, VerifyOptions(secrets=site.known_secrets(recipe)))
    report = verify(engine, recipe, image, recipe.tag, conditions)
    results = {result.place: result for result in report.results}
    judged = []
    for proposal, check in zip(proposals, recipe.checks, strict=True):
        failure = _failure(results.get(str(check.place)))
        if failure.endswith(NOTHING):  # as `imports` in an image with no compiled package
            continue
        judged.append(proposal._replace(failure=failure))
        if failure:
            progress.note(f"the check '{check.title}' is written as a comment, since it fails today: {failure}")
    faults = [each for each in report.findings if each.verdict == "failed"]
    for fault in faults:
        progress.note(f"the image will not pass until this is mended or accepted: {fault.subject}: {fault.evidence}")
    if report.trial and report.trial.outcome != "ran":
        progress.note(f"the outcome of its trial is {report.trial.outcome}: {report.trial.text}")
    return judged, faults


def _failure(result: Result | None) -> str:
    if result and result.status == "passed":
        return ""
    seen = [f"{each.subject}: {each.observed}" for each in result.misses if not each.advisory] if result else []
    text = next(iter(seen), result.detail if result else "") or "it could not run"
    return " ".join("".join(char if char.isprintable() else " " for char in text).split())[:200]
