"""What a bisection runs on each mix: a command, the image's own start, or the one check of a recipe that failed."""

import shlex
from collections.abc import Mapping, Sequence

from imgkit.bisection.run import Check, Verdict
from imgkit.engine.client import Engine
from imgkit.engine.container import ContainerSettings, UnstartableError
from imgkit.engine.image import Image
from imgkit.engine.mounts import HostFiles
from imgkit.facts.request import Command, Request
from imgkit.recipe.model import Recipe
from imgkit.util.credentials import Redactor, secrets_among
from imgkit.util.text import brief
from imgkit.vendors import Platforms
from imgkit.verify import run as verification
from imgkit.verify.collect.collector import Collector
from imgkit.verify.options import VerifyOptions
from imgkit.verify.report import TRIAL, Report, Result
from imgkit.verify.trial.run import Start, run_anywhere

_SECONDS = 600


def of_command(
    engine: Engine, argv: Sequence[str], env: Mapping[str, str], mounts: tuple[HostFiles, ...], known: Platforms
) -> Check:
    """With no `argv`, the trial of the image's own command."""
    redact = Redactor(secrets_among(env))

    def command(image: Image) -> Verdict:
        request = Request[None](Command(tuple(argv)), _SECONDS, env, mounts=mounts)
        try:
            answer = Collector(engine, image, settings=ContainerSettings()).one(request)
        except UnstartableError as error:
            return Verdict(error.cause)
        output = f"{answer.stdout}\n{answer.stderr}"
        said = brief(redact(output).strip().rpartition("\n")[2]) if output.strip() else f"exit code {answer.exit}"
        return Verdict(answer.error or said * bool(answer.exit), output)

    def trial(image: Image) -> Verdict:
        tried = run_anywhere(engine, image, Start(env=env, settings=ContainerSettings(mounts=mounts)), known).trial
        return Verdict(redact(tried.cause or tried.reached) * (tried.outcome == "failed"), tried.log)

    return Check(redact(shlex.join(argv))[:60], command) if argv else Check(TRIAL, trial)


def of_report(engine: Engine, recipe: Recipe, report: Report, options: VerifyOptions) -> Check | None:
    """The quickest check that failed, else the trial or a rule, which take a whole verification each time.

    None if no mix can tell of the failure, as of a size or of absent hardware.
    """
    titles = [each.title for each in recipe.checks]
    failures = [each for each in report.having("failed") if each.kind not in ("size", "device")]
    if not failures or any(each.kind == "device" for each in report.having("failed")):
        return None
    failed = min(failures, key=lambda each: (each.name not in titles, each.kind != TRIAL, each.seconds))
    return Check(
        failed.name, lambda image: _verdict(verification.one(engine, recipe, image, options, failed)), _verdict(failed)
    )


def _verdict(result: Result | None) -> Verdict:
    if not result or result.status != "failed":
        return Verdict("")
    return Verdict(result.error, "\n".join([*(each.observed for each in result.misses), result.output]))
