"""Releases the cells of a matrix under one version."""

from collections.abc import Sequence
from dataclasses import replace

from imgkit.recipe.model import Recipe
from imgkit.registry.reference import Reference
from imgkit.release import promote, tags
from imgkit.release.options import ReleaseOptions
from imgkit.util.errors import ReleaseError, UsageError
from imgkit.util.progress import Progress


def release(
    recipes: Sequence[Recipe], options: ReleaseOptions, progress: Progress | None = None
) -> list[promote.Release]:
    """Every cell is judged before any tag is set. Each adds its own tag to those in `options`, the image's too."""
    _refuse_what_would_collide(recipes, options)
    wanted = [(recipe, _with_ending(options, tags.ending(recipe))) for recipe in recipes]
    tried, refusals = [], []
    for recipe, own in wanted:
        try:
            tried.append(promote.release(recipe, replace(own, dry_run=True)))
        except ReleaseError as error:
            refusals.append(f"{recipe.target}: {error}")
    if refusals:
        raise ReleaseError("\n".join(refusals), advice="No cell was released.")
    return tried if options.dry_run else [promote.release(recipe, own, progress) for recipe, own in wanted]


def _with_ending(options: ReleaseOptions, ending: str) -> ReleaseOptions:
    also, images = (tuple(each + ending for each in names) for names in (options.also, options.images))
    return replace(options, version=options.version + ending, also=also, image=images)


def _refuse_what_would_collide(recipes: Sequence[Recipe], options: ReleaseOptions) -> None:
    if not recipes:
        raise UsageError("that names only rehearsals, which cannot be released")
    for recipe in recipes:
        if not recipe.cell or recipe.name != recipes[0].name:
            cause = f"only the cells of one matrix can be released together, and {recipe.target} is not one of them"
            raise UsageError(cause, advice="Release it on its own.")
    for image in options.images:
        if (reference := Reference.parse(image)).digest or not reference.tag:
            advice = f"Give a tag such as {reference.repository}:nightly, to which each cell adds its own."
            raise UsageError(f"--image {image} cannot name an image for each cell", advice=advice)
