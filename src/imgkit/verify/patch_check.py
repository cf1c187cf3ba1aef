"""What each patch of a recipe would do to a tree or an image. Nothing is changed."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from imgkit.base.errors import BuildError, UsageError
from imgkit.facts.asking import Request, run
from imgkit.guest.probe.run import patches
from imgkit.recipe.model import Recipe
from imgkit.verify.report import PatchOutcome

if TYPE_CHECKING:
    from imgkit.engine.client import Engine
    from imgkit.engine.image import Image


def on_tree(recipe: Recipe, folder: Path, build_args: Mapping[str, str]) -> list[PatchOutcome]:
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder")
    return _outcomes(patches.gather(**_arguments(recipe, build_args), folder=str(folder.resolve())))


def on_image(recipe: Recipe, engine: "Engine", image: "Image", build_args: Mapping[str, str]) -> list[PatchOutcome]:
    from imgkit.engine.container import ContainerSettings
    from imgkit.verify.gather import gather

    request = Request(run(patches.gather, **_arguments(recipe, build_args)))
    [answer] = gather(engine, image, [request], [recipe.settings.python], ContainerSettings(user="0")).answers
    if answer.error:
        raise BuildError(f"the patches cannot be tried in that image: {answer.error}")
    return _outcomes(answer.facts)


def _arguments(recipe: Recipe, build_args: Mapping[str, str]) -> dict[str, Any]:
    specs = [patch.spec() | ({"diff": patch.diff.data.hex()} if patch.diff else {}) for patch in recipe.patches]
    return {"patches": specs, "switches": recipe.arguments(build_args)}


def _outcomes(tried: list[patches.Tried]) -> list[PatchOutcome]:
    return [PatchOutcome(*each) for each in tried]
