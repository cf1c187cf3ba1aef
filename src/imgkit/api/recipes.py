"""Finding, loading and writing recipes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from imgkit import api
from imgkit.api.project import project_of
from imgkit.authoring.targets import Targets, listing, names
from imgkit.config.project import Project
from imgkit.recipe import load as loader
from imgkit.recipe.model import Recipe
from imgkit.util.progress import Progress


def load(
    target: str | Path,
    *,
    variables: Mapping[str, str] | None = None,
    base: str | None = None,
    project: Project | str | Path | None = None,
) -> Recipe:
    """Raises UsageError for a matrix or a pattern that stands for several targets."""
    return loader.load(str(target), project_of(project), loader.Overrides(variables or {}, base))


def load_many(
    targets: Sequence[str | Path] | None = None,
    *,
    variables: Mapping[str, str] | None = None,
    base: str | None = None,
    project: Project | str | Path | None = None,
) -> list[Recipe]:
    """With no targets, every variant of the project's recipes, or of the built-in ones if it has none."""
    project, overrides = project_of(project), loader.Overrides(variables or {}, base)
    named = loader.all_targets(project) if targets is None else list(map(str, targets))
    return loader.load_many(named, project, overrides)


def list_targets(*, project: Project | str | Path | None = None) -> Targets:
    """The project's, and the built-in ones."""
    return listing(project_of(project))


def target_names(*, project: Project | str | Path | None = None) -> list[str]:
    return names(project_of(project))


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
    home = project_of(project)
    return scaffold(home, name, start, lambda made: api.inspect(made, project=home).stack, progress or Progress())
