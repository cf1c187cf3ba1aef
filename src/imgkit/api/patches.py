"""Trying, making and refreshing patches."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from imgkit import api
from imgkit.authoring.patch_check import InImage, InTree, outcomes
from imgkit.build.build_args import refuse_bad_arguments
from imgkit.build.options import BuildOptions
from imgkit.engine.pull import connect_and_obtain
from imgkit.recipe.model import Recipe
from imgkit.util.errors import UsageError
from imgkit.util.progress import Progress


def check_patches(
    recipe: Recipe,
    *,
    tree: Path | None = None,
    image: str | None = None,
    build_args: Mapping[str, str] | None = None,
    context: str | None = None,
    pull: bool = False,
    progress: Progress | None = None,
) -> list[api.PatchOutcome]:
    refuse_bad_arguments([recipe], build_args or {})
    return outcomes(recipe, _either(recipe, tree, image, context, pull, progress), build_args or {})


def new_patch(
    recipe: Recipe,
    name: str,
    tree: Path | None = None,
    *,
    original: Path | None = None,
    image: str | None = None,
    root: str | None = None,
    package: str | None = None,
    why: str = "",
    context: str | None = None,
    pull: bool = False,
    progress: Progress | None = None,
) -> api.NewPatch:
    """Writes the edits in `tree` as a diff, and adds its step to the recipe's file.

    With `image`, and no `tree` there yet, it only copies the image's files to that folder.
    """
    from imgkit.authoring import patch_new

    if (image and original) or not (tree or image):
        raise UsageError("give --tree, and at most one of --original and --image; or give only --image")
    tree = tree or recipe.project.shown(recipe.project.root / f"{name}.edit")
    before = _in_image(recipe, image, context, pull, progress) if image else original
    return patch_new.new_patch(recipe, name, tree, original=before, root=root, package=package, why=why)


def refresh_patch(
    recipe: Recipe,
    name: str,
    *,
    tree: Path | None = None,
    image: str | None = None,
    original: Path | None = None,
    options: BuildOptions | None = None,
    progress: Progress | None = None,
) -> api.Refreshed:
    """Rewrites a patch's diff for the source in `tree`, in `image`, or else in a build up to the patch.

    A conflict raises nothing: see `conflicts`.
    """
    from imgkit.authoring import patch_refresh

    options = options or BuildOptions()
    refuse_bad_arguments([recipe], options.build_args)
    step = patch_refresh.step_of(recipe, name)
    where = _either(recipe, tree, image, options.context, options.pull, progress) if tree or image else None
    return patch_refresh.refresh(recipe, step, where, original, options, progress or Progress())


def _either(
    recipe: Recipe, tree: Path | None, image: str | None, context: str | None, pull: bool, progress: Progress | None
) -> InTree | InImage:
    if tree and not image:
        return InTree(tree)
    if tree or not image:
        raise UsageError("give either --tree or --image")
    return _in_image(recipe, image, context, pull, progress)


def _in_image(recipe: Recipe, image: str, context: str | None, pull: bool, progress: Progress | None) -> InImage:
    return InImage(*connect_and_obtain(context or recipe.settings.context, image, pull, progress))
