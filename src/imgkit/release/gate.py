"""Whether the evidence allows a release."""

import contextlib
from collections.abc import Mapping, Sequence

from imgkit.recipe.model import Recipe
from imgkit.registry import labels
from imgkit.registry.reference import Reference
from imgkit.util.errors import ReleaseError, UsageError
from imgkit.verify import history
from imgkit.verify.fingerprint import checks_hash, plugin_rules
from imgkit.verify.mounts import Mounted, Mounts
from imgkit.verify.report import Report
from imgkit.verify.store import Unreadable


class UnprovenError(ReleaseError):
    """Nothing has failed, and not all that the checks ask has been shown."""


def refuse_rehearsal(recipe: Recipe, image_labels: Mapping[str, str]) -> None:
    if recipe.is_rehearsal or labels.is_rehearsal(image_labels):
        what = recipe.target if recipe.is_rehearsal else "the image"
        raise ReleaseError(f"refused: {what} is a rehearsal, or is built on one", advice="Build it on the real base.")


def refuse_unreadable(report: Report | None, files: Sequence[Unreadable]) -> None:
    """Each may be a failure, even one on the hardware. So the pass must follow it, and have skipped nothing."""
    for file in files:
        if not report or file.id not in (report.seen or ()) or report.having("skipped"):
            raise ReleaseError(
                f"refused: {file.path} may hold a failed report, and cannot be read: {file.cause}",
                advice="Verify the image again on this machine, with all its checks. Or delete that file.",
            )


def judge(
    recipe: Recipe, name: str, reports: Sequence[Report], allow_skipped: bool, checks: str = "", signed: bool = False
) -> Report:
    """The report that the release rests on. `reports` are those of the one image that `name` stands for.

    `checks` is the hash of those that must have passed; by default the recipe's. With `signed`, no others were read.
    """
    verify = f"imgkit verify {recipe.target} --image {name}" + " --sign KEY" * signed
    own = [each for each in reports if each.target == recipe.target]
    asserted = checks or checks_hash(recipe)
    if not (same := [each for each in own if each.checks_hash == asserted]):
        lack = f"has no report as {recipe.target}" + " that the key signed" * signed
        cause = "was verified with other checks than the recipe has now" if own else lack
        raise UnprovenError(f"refused: {name} {cause}", advice=f"Run `{verify}`.")
    report = history.standing(same)
    if failure := history.open_failure(own, report) if report.passed else report:
        failed = ", ".join(result.name for result in failure.having("failed"))
        cause = f"refused: the verification of {failure.created[:19]} failed: {failed}"
        raise ReleaseError(cause, advice=_retry(failure))
    if report.replaced:
        raise UnprovenError(
            f"refused: {name} was verified with a `-v` in the place of its own {' and '.join(report.replaced)}",
            advice=f"Run `{verify}` without it. If the cluster mounts something there too, list that under `mounts`.",
        )
    for now in () if checks else _own_mounts(recipe):
        verified = [mount for each in same if each.passed for mount in each.mounts if mount.to == now.to]
        if verified and now not in verified:
            cause = f"refused: {name} was verified with other files at {now.to} than the recipe mounts now"
            raise UnprovenError(cause, advice=f"Run `{verify}`, or give this host the files that it was verified with.")
    for rule, code in () if checks else plugin_rules().items():
        if rule in report.rules and report.plugin_rules.get(rule) != code:
            cause = f"refused: {name} was verified with another version of the plugin that adds the rule {rule}"
            raise UnprovenError(cause, advice=f"Run `{verify}`.")
    if not report.checked_something:
        advice = f"Give the recipe `checks`{f' for {report.arch}' * bool(recipe.checks)}."
        raise UnprovenError(f"refused: nothing was checked in {name}", advice=advice)
    if (skipped := report.having("skipped")) and not allow_skipped:
        raise UnprovenError(
            f"refused: device checks were skipped: {', '.join(result.name for result in skipped)}",
            advice=f"Run `{verify} --device` on the hardware, or give --allow-skipped, which is recorded.",
        )
    return report


def _own_mounts(recipe: Recipe) -> tuple[Mounted, ...]:
    """A host that only releases need not have them."""
    listed = Mounts()
    listed.of(each for each in recipe.mounts if each.path.exists())
    return listed.recorded()


def _is_in_a_registry(name: str) -> bool:
    with contextlib.suppress(UsageError):
        reference = Reference.parse(name)
        return reference.has_host or bool(reference.digest)
    return False


def _retry(failure: Report) -> str:
    if leaks := failure.leaks("failed"):
        return f"A secret of the build is in {min(leaks)}. Mend the step that wrote it, and build again."
    command = f"imgkit verify {failure.target} --image {failure.reference}" + " --device" * failure.device
    command += " --attach" * _is_in_a_registry(failure.reference)
    mounts = f", with something mounted at {' and '.join(each.to for each in failure.mounts)}" * bool(failure.mounts)
    return f"Only a pass that has seen this failure outweighs it. Mend the image, or run `{command}`{mounts}."
