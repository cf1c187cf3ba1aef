"""Whether the evidence allows a release."""

from collections.abc import Mapping, Sequence

from imgkit.base.errors import ReleaseError
from imgkit.oci import labels
from imgkit.recipe.model import Recipe
from imgkit.render.identity import was_built_from
from imgkit.verify.fingerprint import checks_hash
from imgkit.verify.report import Report


def refuse_rehearsal(recipe: Recipe, image_labels: Mapping[str, str]) -> None:
    if recipe.is_rehearsal or labels.is_rehearsal(image_labels):
        what = recipe.target if recipe.is_rehearsal else "the image"
        raise ReleaseError(f"refused: {what} is a rehearsal, or is built on one", advice="Build it on the real base.")


def refuse_stale(recipe: Recipe, image_labels: Mapping[str, str]) -> None:
    if not was_built_from(recipe, image_labels):
        raise ReleaseError(
            f"refused: {recipe.tag} was not built from the recipe as it is now",
            advice="Build it again, or name the image with --image to release it as it is.",
        )


def judge(recipe: Recipe, name: str, reports: Sequence[Report], allow_skipped: bool) -> Report:
    """The report that the release rests on. `reports` are those of the one image that `name` stands for."""
    verify = f"imgkit verify {recipe.target} --image {name}"
    own = sorted((each for each in reports if each.target == recipe.target), key=lambda each: each.created)
    asserted = checks_hash(recipe)
    if not (same := [each for each in own if each.checks_hash == asserted]):
        cause = "was verified with other checks than the recipe has now" if own else f"has no report as {recipe.target}"
        raise ReleaseError(f"refused: {name} {cause}", advice=f"Run `{verify}`.")
    on_device = [each for each in same if each.device]
    # A pass without the hardware does not outweigh a failure with it.
    for report in (same[-1], *on_device[-1:]):
        if not report.passed:
            failed = ", ".join(result.name for result in report.having("failed"))
            raise ReleaseError(f"refused: the verification of {report.created[:19]} failed: {failed}")
    report = (on_device or same)[-1]
    if not report.checked_something:
        raise ReleaseError(f"refused: nothing was checked in {name}", advice="Give the recipe `checks`.")
    if (skipped := report.having("skipped")) and not allow_skipped:
        raise ReleaseError(
            f"refused: device checks were skipped: {', '.join(result.name for result in skipped)}",
            advice=f"Run `{verify} --device` on the hardware, or give --allow-skipped, which is recorded.",
        )
    return report
