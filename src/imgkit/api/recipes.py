"""Finding, loading and writing recipes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from imgkit.config.project import Project
from imgkit.recipe import load as loading
from imgkit.recipe.model import Recipe
from imgkit.util.progress import Progress

if TYPE_CHECKING:
    from imgkit.authoring.targets import Listing
    from imgkit.util.findings import Finding


def in_force(project: Project | str | Path | None) -> Project:
    """The one place where the current folder counts."""
    if isinstance(project, Project):
        return project
    return Project(Path(project), Path.cwd()) if project else Project.find(Path.cwd())


def load(
    target: str | Path,
    *,
    variables: Mapping[str, str] | None = None,
    base: str | None = None,
    project: Project | str | Path | None = None,
) -> Recipe:
    """Raises UsageError for a matrix or a pattern that stands for several targets."""
    return loading.load(str(target), in_force(project), loading.Overrides(variables or {}, base))


def load_many(
    targets: Sequence[str | Path] | None = None,
    *,
    variables: Mapping[str, str] | None = None,
    base: str | None = None,
    project: Project | str | Path | None = None,
) -> list[Recipe]:
    """With no targets, every variant of the project's recipes, or of the built-in ones if it has none."""
    project, overrides = in_force(project), loading.Overrides(variables or {}, base)
    named = loading.all_targets(project) if targets is None else list(map(str, targets))
    return loading.load_many(named, project, overrides)


def list_targets(*, project: Project | str | Path | None = None) -> Listing:
    """The project's, and the built-in ones."""
    from imgkit.authoring.targets import listing

    return listing(in_force(project))


def target_names(*, project: Project | str | Path | None = None) -> list[str]:
    from imgkit.authoring.targets import names

    return names(in_force(project))


def show(recipe: Recipe) -> dict[str, Any]:
    """The resolved recipe, in the keys that it is written with."""
    from imgkit.recipe.show import describe

    return describe(recipe)


def schema() -> dict[str, Any]:
    from imgkit.authoring.schema import recipe_schema

    return recipe_schema()


def init(
    name: str,
    *,
    extends: str | None = None,
    base: str | None = None,
    platform: str | None = None,
    project: Project | str | Path | None = None,
    image: str | None = None,
    dockerfile: str | Path | None = None,
    build_context: str | Path | None = None,
    target: str | None = None,
    build_args: Mapping[str, str] | None = None,
    build: bool = True,
    network: str | None = None,
    progress: Progress | None = None,
) -> Path:
    """Writes a new recipe, and returns its file. With `image` or `dockerfile`, its checks hold what that has today."""
    from imgkit.api.images import inspect
    from imgkit.authoring.init import Start, scaffold

    start = Start(
        extends=extends,
        base=base,
        platform=platform,
        image=image,
        dockerfile=Path(dockerfile) if dockerfile else None,
        build_context=Path(build_context) if build_context else None,
        target=target,
        build_args=build_args or {},
        build=build,
        network=network,
    )
    home = in_force(project)
    return scaffold(home, name, start, lambda made: inspect(made, project=home).stack, progress or Progress())


def lint(recipes: Sequence[Recipe]) -> list[Finding]:
    from imgkit.authoring import lint as linting

    return linting.lint(recipes)
