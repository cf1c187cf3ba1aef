"""What a recipe's patches would find in a tree or an image, and what they would do to it. Nothing is changed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from imgkit.engine.client import Engine
from imgkit.engine.container import ContainerSettings
from imgkit.engine.image import Image
from imgkit.facts.request import Request, run
from imgkit.guest.probe.run import patches as facts
from imgkit.recipe.model import Recipe
from imgkit.steps import Patch
from imgkit.util.errors import BuildError, UsageError
from imgkit.verify.report import PatchOutcome

F = TypeVar("F")


@dataclass(frozen=True)
class InTree:
    """`folder` stands for every patch's root, or holds its package."""

    folder: Path

    def ask(self, recipe: Recipe, gatherer: Callable[..., F], **arguments: Any) -> F:
        if not self.folder.is_dir():
            raise UsageError(f"{self.folder} is not a folder")
        return gatherer(**arguments, folder=str(self.folder.resolve()))


@dataclass(frozen=True)
class InImage:
    engine: "Engine"
    image: "Image"

    def ask(self, recipe: Recipe, gatherer: Callable[..., F], **arguments: Any) -> F:
        from imgkit.verify.collect.collector import Collector

        request = Request(run(gatherer, **arguments))
        answer = Collector(self.engine, self.image, [recipe.settings.python], ContainerSettings(user="0")).one(request)
        if answer.error:
            raise BuildError(f"the patches cannot be tried in that image: {answer.error}")
        return answer.facts


def outcomes(recipe: Recipe, where: InTree | InImage, build_args: Mapping[str, str]) -> list[PatchOutcome]:
    tried = where.ask(recipe, facts.gather, **_arguments(recipe, recipe.patches, build_args))
    return [PatchOutcome(*each) for each in tried]


def source(
    recipe: Recipe, where: InTree | InImage, patches: Sequence[Patch], build_args: Mapping[str, str]
) -> facts.Source:
    """What the last of `patches` finds, after the others."""
    return where.ask(recipe, facts.source, **_arguments(recipe, patches, build_args))


def _arguments(recipe: Recipe, patches: Sequence[Patch], build_args: Mapping[str, str]) -> dict[str, Any]:
    specs = [patch.spec() | ({"diff": patch.diff.data.hex()} if patch.diff else {}) for patch in patches]
    return {"patches": specs, "switches": recipe.arguments(build_args)}
