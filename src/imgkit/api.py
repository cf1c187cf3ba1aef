"""What the commands do, as functions. These names and those in `__all__` are the public Python interface.

Nothing here prints or exits. An expected failure raises an ImgkitError, whose `exit_code` is the command's.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from imgkit.base.errors import BuildError, CheckError, EngineError, ImgkitError, ReleaseError, UsageError
from imgkit.base.progress import Progress
from imgkit.build.options import BuildOptions, BuildResult
from imgkit.oci.reference import Reference
from imgkit.recipe import load as loading
from imgkit.recipe.model import Recipe
from imgkit.release.options import ReleaseOptions
from imgkit.verify.report import PatchOutcome, Report

if TYPE_CHECKING:
    from imgkit.base.findings import Finding
    from imgkit.engine.client import Engine
    from imgkit.engine.image import Image
    from imgkit.insight.blame import Event
    from imgkit.insight.changes import Change
    from imgkit.insight.inspection import Inspection
    from imgkit.lock.locking import Pinned
    from imgkit.release.nightly import Outcome
    from imgkit.release.plan import Decision
    from imgkit.release.promote import Release
    from imgkit.render.tools import Tool

__all__ = [
    "BuildError",
    "BuildOptions",
    "BuildResult",
    "CheckError",
    "EngineError",
    "ImgkitError",
    "Progress",
    "Recipe",
    "ReleaseError",
    "ReleaseOptions",
    "Report",
    "UsageError",
    "attach",
    "blame",
    "build",
    "check_patches",
    "diff",
    "inspect",
    "lint",
    "load",
    "lock",
    "nightly",
    "plan",
    "release",
    "render",
    "tools",
    "verify",
]


def load(target: str | Path, *, variables: Mapping[str, str] | None = None, base: str | None = None) -> Recipe:
    return loading.load(str(target), loading.Overrides(variables or {}, base))


def render(recipe: Recipe) -> str:
    """The portable Dockerfile, with the lock file's pins."""
    from imgkit.author import committed

    return committed.text_of(recipe)


def tools(recipe: Recipe | None = None) -> list[Tool]:
    """The source of the tools that Dockerfiles carry packed; with a recipe, of those that its own does."""
    from imgkit.render import renderer
    from imgkit.render import tools as packing

    return packing.listing(renderer.tools_of(recipe) if recipe else packing.everything())


def build(
    recipes: Sequence[Recipe], options: BuildOptions | None = None, *, jobs: int = 1, progress: Progress | None = None
) -> list[BuildResult]:
    """One result a recipe. A target that fails has `error` and `exit_code` set, and the others still build."""
    from imgkit.build.many import build_all

    return build_all(recipes, options or BuildOptions(), jobs, progress or Progress())


def verify(
    recipe: Recipe,
    image: str | None = None,
    *,
    device: bool = False,
    network: str = "none",
    context: str | None = None,
    pull: bool = False,
    progress: Progress | None = None,
) -> Report:
    """Failed checks raise nothing: see `passed`. The report is kept for `release`."""
    from imgkit.build.site import known_secrets
    from imgkit.verify import run, store

    name = image or recipe.tag
    engine, [found] = _open(
        context or recipe.settings.verify_context or recipe.settings.context, [name], pull, progress
    )
    report = run.verify(engine, recipe, found, name, run.VerifyOptions(device, network, known_secrets(recipe)))
    store.save(report)
    return report


def attach(report: Report) -> str:
    """Store a report in the registry that its image came from. Returns that image, by digest."""
    from imgkit.release import evidence

    return str(evidence.attach_report(Reference.parse(report.reference), report))


def check_patches(
    recipe: Recipe,
    *,
    tree: Path | None = None,
    image: str | None = None,
    build_args: Mapping[str, str] | None = None,
    context: str | None = None,
    pull: bool = False,
    progress: Progress | None = None,
) -> list[PatchOutcome]:
    from imgkit.build.arguments import refuse_bad_arguments
    from imgkit.verify import patch_check

    refuse_bad_arguments([recipe], build_args or {})
    if tree and not image:
        return patch_check.on_tree(recipe, tree, build_args or {})
    if tree or not image:
        raise UsageError("give either --tree or --image")
    engine, [found] = _open(context or recipe.settings.context, [image], pull, progress)
    return patch_check.on_image(recipe, engine, found, build_args or {})


def lint(recipes: Sequence[Recipe]) -> list[Finding]:
    from imgkit.author import lint as linting

    return linting.lint(recipes)


def inspect(
    image: str,
    *,
    python: str | None = None,
    context: str | None = None,
    pull: bool = False,
    progress: Progress | None = None,
) -> Inspection:
    """Faults raise nothing: see `faults`."""
    from imgkit.insight import inspection

    engine, [found] = _open(context, [image], pull, progress)
    return inspection.inspect(engine, found, image, python)


def diff(
    before: str,
    after: str,
    *,
    python: str | None = None,
    context: str | None = None,
    pull: bool = False,
    progress: Progress | None = None,
) -> list[Change]:
    from imgkit.insight import changes, inspection

    engine, found = _open(context, [before, after], pull, progress)
    return changes.compare(*(inspection.stack_of(engine, each, python) for each in found))


def blame(
    image: str, package: str, *, context: str | None = None, pull: bool = False, progress: Progress | None = None
) -> list[Event]:
    from imgkit.insight import blame as blaming

    engine, [found] = _open(context, [image], pull, progress)
    return blaming.blame(engine.save(found), package)


def lock(recipes: Sequence[Recipe], *, update: bool = False) -> list[Pinned]:
    """Writes the lock files. A target that cannot be pinned has `error` set."""
    from imgkit.lock import locking

    return locking.refresh(recipes, update)


def plan(
    recipes: Sequence[Recipe],
    prefix: str,
    *,
    max_age: str | None = None,
    locked: bool = False,
    build_args: Mapping[str, str] | None = None,
    arch: str | None = None,
) -> list[Decision]:
    """One decision a recipe. It needs no engine, so `arch` is by default this host's."""
    from imgkit.build.arguments import refuse_bad_arguments
    from imgkit.lock.upstream import host_arch
    from imgkit.release import plan as planning

    refuse_bad_arguments(recipes, build_args or {})
    options = planning.PlanOptions(prefix, planning.parse_age(max_age), locked, build_args or {})
    return planning.plan(recipes, options, arch or host_arch())


def nightly(
    recipes: Sequence[Recipe],
    prefix: str,
    options: BuildOptions | None = None,
    *,
    max_age: str | None = None,
    locked: bool = False,
    jobs: int = 1,
    progress: Progress | None = None,
) -> list[Outcome]:
    """One outcome a recipe. A target that fails has `error` and `exit_code` set, and the others go on."""
    from imgkit.release import nightly as rebuilding
    from imgkit.release.plan import PlanOptions, parse_age

    planning = PlanOptions(prefix, parse_age(max_age), locked)
    return rebuilding.nightly(recipes, planning, options or BuildOptions(), jobs, progress or Progress())


def release(recipe: Recipe, options: ReleaseOptions) -> Release:
    """Raises ReleaseError for a refusal."""
    from imgkit.release import promote

    return promote.release(recipe, options)


def _open(
    context: str | None, names: Sequence[str], pull: bool, progress: Progress | None
) -> tuple[Engine, list[Image]]:
    from imgkit.engine.client import Engine
    from imgkit.engine.obtain import obtain

    engine = Engine(context)
    return engine, [obtain(engine, name, pull, progress or Progress()) for name in names]
