"""Building images from recipes, and running them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from imgkit import api
from imgkit.api.project import project_of
from imgkit.build.options import BuildOptions, BuildResult
from imgkit.config.project import Project
from imgkit.recipe.model import Recipe
from imgkit.util.progress import Progress


def bake(
    recipes: Sequence[Recipe],
    *,
    build_args: Mapping[str, str] | None = None,
    arch: str | None = None,
    network: str | None = None,
) -> dict[str, Any]:
    from imgkit.build.bake import bake_file

    return bake_file(recipes, build_args or {}, arch, network)


def doctor(
    recipes: Sequence[Recipe] = (), *, context: str | None = None, project: Project | str | Path | None = None
) -> list[api.Finding]:
    from imgkit.build.doctor import examine

    return examine(project_of(project), recipes, context)


def build(
    recipes: Sequence[Recipe], options: BuildOptions | None = None, *, jobs: int = 1, progress: Progress | None = None
) -> list[BuildResult]:
    """One result a recipe. A target that fails has `error` and `exit_code` set, and the others still build."""
    from imgkit.build.parallel import build_all

    return build_all(recipes, options or BuildOptions(), jobs, progress or Progress())


def shell(
    recipe: Recipe,
    at: str | None = None,
    options: BuildOptions | None = None,
    *,
    terminal: bool = False,
    progress: Progress | None = None,
) -> AbstractContextManager[api.Shell]:
    """Builds up to the step `at`, and gives the command for a shell there. The image lasts for the `with` block."""
    from imgkit.build.shell import opened

    return opened(recipe, at, options or BuildOptions(), terminal, progress or Progress())


def run_command(recipe: Recipe, options: api.RunOptions | None = None) -> api.RunCommand:
    """The `docker run` command that starts the image with its platform's hardware. It is not run."""
    from imgkit.build import docker_run

    return docker_run.command(recipe, options or docker_run.RunOptions())
