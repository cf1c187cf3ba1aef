"""The targets that a project can name."""

import contextlib
from dataclasses import dataclass

from imgkit.config.project import Project
from imgkit.recipe import inheritance, lookup
from imgkit.recipe.load import Overrides, is_usable, resolve
from imgkit.recipe.model import DEFAULT, Recipe
from imgkit.util.errors import ImgkitError
from imgkit.util.files import BUILTIN_RECIPES


@dataclass(frozen=True)
class Listed:
    target: str
    name: str
    variant: str
    platform: str
    base: str
    description: str
    rehearsal: bool
    builtin: bool
    path: str


@dataclass(frozen=True)
class Targets:
    """`errors` has one for each recipe that cannot be read."""

    targets: list[Listed]
    errors: list[ImgkitError]


def listing(project: Project) -> Targets:
    found = Targets([], [])
    for path in lookup.everything(project).values():
        try:
            source = inheritance.read(path, project)
            found.targets.extend(
                [
                    _listed(resolve(source, variant, Overrides()))
                    for variant in source.variants
                    if is_usable(source, variant)
                ]
            )
        except ImgkitError as error:
            found.errors.append(error)
    return found


def names(project: Project) -> list[str]:
    """Quickly, with no recipe resolved."""
    found = []
    for name, path in lookup.everything(project).items():
        with contextlib.suppress(ImgkitError):
            variants = inheritance.read(path, project).variants
            found += [name, *(f"{name}:{variant}" for variant in variants if variant != DEFAULT)]
    return found


def _listed(recipe: Recipe) -> Listed:
    return Listed(
        recipe.target,
        recipe.name,
        recipe.variant,
        recipe.platform.name,
        recipe.base,
        " ".join(recipe.settings.description.split()),
        recipe.is_rehearsal,
        recipe.path.is_relative_to(BUILTIN_RECIPES),
        str(recipe.path),
    )
