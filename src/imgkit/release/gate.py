"""Whether the evidence allows a release."""

from collections.abc import Mapping, Sequence

from imgkit.base.errors import ReleaseError
from imgkit.oci import labels
from imgkit.recipe.model import Recipe
from imgkit.render.identity import was_built_from
from imgkit.verify.fingerprint import checks_hash
from imgkit.verify.report import Report


class UnprovenError(ReleaseError):
    """Nothing has failed, and not all that the checks ask has been shown."""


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


def standing(reports: Sequence[Report]) -> Report:
    """The one that counts, of those for one image and one set of checks."""
    in_order = sorted(reports, key=lambda each: each.created)
    on_device = [each for each in in_order if each.device]
    # A pass without the hardware does not outweigh a failure with it.
    return (on_device or in_order)[-1] if in_order[-1].passed else in_order[-1]


def judge(recipe: Recipe, name: str, reports: Sequence[Report], allow_skipped: bool, checks: str = "") -> Report:
    """The report that the release rests on. `reports` are those of the one image that `name` stands for.

    `checks` is the hash of those that must have passed; by default the recipe's.
    """
    verify = f"imgkit verify {recipe.target} --image {name}"
    own = [each for each in reports if each.target == recipe.target]
    asserted = checks or checks_hash(recipe)
    if not (same := [each for each in own if each.checks_hash == asserted]):
        cause = "was verified with other checks than the recipe has now" if own else f"has no report as {recipe.target}"
        raise UnprovenError(f"refused: {name} {cause}", advice=f"Run `{verify}`.")
    if not (report := standing(same)).passed:
        failed = ", ".join(result.name for result in report.having("failed"))
        raise ReleaseError(f"refused: the verification of {report.created[:19]} failed: {failed}")
    if not report.checked_something:
        raise UnprovenError(f"refused: nothing was checked in {name}", advice="Give the recipe `checks`.")
    if (skipped := report.having("skipped")) and not allow_skipped:
        raise UnprovenError(
            f"refused: device checks were skipped: {', '.join(result.name for result in skipped)}",
            advice=f"Run `{verify} --device` on the hardware, or give --allow-skipped, which is recorded.",
        )
    return report
