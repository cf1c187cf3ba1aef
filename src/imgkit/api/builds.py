"""From recipes to verified images."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from imgkit.api.images import in_engine
from imgkit.api.recipes import in_force
from imgkit.build.options import BuildOptions, BuildResult
from imgkit.config.project import Project
from imgkit.recipe.model import Recipe
from imgkit.util.progress import Progress

if TYPE_CHECKING:
    from contextlib import AbstractContextManager

    from imgkit.authoring.dockerfiles import Rendered
    from imgkit.build.docker_run import RunCommand, RunOptions
    from imgkit.build.shell import Shell
    from imgkit.dockerfile.tools import Tool
    from imgkit.util.findings import Finding
    from imgkit.verify.report import Report


def render(recipe: Recipe) -> str:
    """The portable Dockerfile, with the lock file's pins."""
    from imgkit.authoring import dockerfiles

    return dockerfiles.text_of(recipe)


def write_dockerfiles(recipes: Sequence[Recipe], *, check: bool = False, prune: bool = False) -> list[Rendered]:
    """Writes images/, or with `check` only compares it. `prune` also takes in what none of the recipes gives."""
    from imgkit.authoring import dockerfiles

    return dockerfiles.refresh(recipes, check=check, prune=prune)


def tools(recipe: Recipe | None = None) -> list[Tool]:
    """The source of the tools that Dockerfiles carry packed; with a recipe, of those that its own does."""
    from imgkit.dockerfile import renderer
    from imgkit.dockerfile import tools as packing
    from imgkit.lock import lockfile

    return packing.listing(renderer.tools_of(recipe, lockfile.pins(recipe)) if recipe else packing.everything())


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
) -> list[Finding]:
    from imgkit.build.doctor import examine

    return examine(in_force(project), recipes, context)


def build(
    recipes: Sequence[Recipe], options: BuildOptions | None = None, *, jobs: int = 1, progress: Progress | None = None
) -> list[BuildResult]:
    """One result a recipe. A target that fails has `error` and `exit_code` set, and the others still build."""
    from imgkit.build.parallel import build_all

    return build_all(recipes, options or BuildOptions(), jobs, progress or Progress())


def verify(
    recipe: Recipe,
    image: str | None = None,
    *,
    device: bool = False,
    strict: bool = False,
    network: str = "none",
    context: str | None = None,
    pull: bool = False,
    progress: Progress | None = None,
    locked: bool = False,
    mounts: Sequence[str] = (),
    must_keep: bool = True,
) -> Report:
    """Failed checks raise nothing: see `passed`. The report is kept for `release`.

    With `locked`, the image's Python packages must be those of the lock file. `mounts` are written HOST:CONTAINER.
    A caller that will `attach` the report turns `must_keep` off, so that a state folder that cannot be written is
    only a warning.
    """
    from imgkit.build.site import known_secrets
    from imgkit.config.mounts import parsed
    from imgkit.engine.registries import registries_of
    from imgkit.release.sources import visible_reports
    from imgkit.verify import run, store
    from imgkit.verify.options import Conditions, VerifyOptions

    name = image or recipe.tag
    context = context or recipe.settings.verify_context or recipe.settings.context
    engine, found = in_engine(context, name, pull, progress)
    options = VerifyOptions(device, network, known_secrets(recipe), strict, mounts=parsed(mounts))
    if locked:
        from imgkit.lock import lockfile

        packages = lockfile.packages_for(recipe, lockfile.pins(recipe), found.arch, required=True)
        options = replace(options, packages=packages)
    conditions = Conditions(recipe, found.arch, options)
    elsewhere = visible_reports(found, name, registries_of(engine, progress, brief=must_keep))
    warn = None if must_keep else (progress or Progress()).note
    return store.record(found.identity, lambda: run.verify(engine, recipe, found, name, conditions), elsewhere, warn)


def shell(
    recipe: Recipe,
    at: str | None = None,
    options: BuildOptions | None = None,
    *,
    terminal: bool = False,
    progress: Progress | None = None,
) -> AbstractContextManager[Shell]:
    """Builds up to the step `at`, and gives the command for a shell there. The image lasts for the `with` block."""
    from imgkit.build.shell import opened

    return opened(recipe, at, options or BuildOptions(), terminal, progress or Progress())


def run_command(recipe: Recipe, options: RunOptions | None = None) -> RunCommand:
    """The `docker run` command that starts the image with its platform's hardware. It is not run."""
    from imgkit.build import docker_run

    return docker_run.command(recipe, options or docker_run.RunOptions())
