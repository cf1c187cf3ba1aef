"""What the commands do, as functions. These names and those in `__all__` are the public Python interface.

Nothing here prints or exits. An expected failure raises an ImgkitError, whose `exit_code` is the command's.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from imgkit.build.options import BuildOptions, BuildResult
from imgkit.errors import BuildError, CheckError, EngineError, ImgkitError, ReleaseError, UsageError
from imgkit.progress import Progress
from imgkit.recipe import load as loading
from imgkit.recipe.model import Recipe
from imgkit.reference import Reference
from imgkit.verify.report import PatchOutcome, Report

if TYPE_CHECKING:
    pass

__all__ = [
    "BuildError", "BuildOptions", "BuildResult", "CheckError", "EngineError", "ImgkitError", "Progress", "Recipe",
    "ReleaseError", "Report", "UsageError", "attach", "build", "check_patches", "load", "render", "verify",
]


def load(target: str | Path, *, variables: Mapping[str, str] | None = None, base: str | None = None) -> Recipe:
    return loading.load(str(target), loading.Overrides(variables or {}, base))


def render(recipe: Recipe) -> str:
    """The portable Dockerfile, with the lock file's pins."""
    from imgkit import committed

    return committed.text_of(recipe)


def build(
    recipes: Sequence[Recipe], options: BuildOptions | None = None, *, jobs: int = 1, progress: Progress | None = None
) -> list[BuildResult]:
    """One result a recipe. A target that fails has `error` and `exit_code` set, and the others still build."""
    from imgkit.build.many import build_all

    return build_all(recipes, options or BuildOptions(), jobs, progress or Progress())


def verify(
    recipe: Recipe, image: str | None = None, *, device: bool = False, network: str = "none", context: str | None = None
) -> Report:
    """Failed checks raise nothing: see `passed`. The report is kept for `release`."""
    from imgkit.engine.client import Engine
    from imgkit.verify import run, store

    engine = Engine(context or recipe.settings.verify_context or recipe.settings.context)
    name = image or recipe.tag
    report = run.verify(engine, recipe, engine.image(name), name, run.VerifyOptions(device, network))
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
) -> list[PatchOutcome]:
    from imgkit.build.arguments import refuse_bad_arguments
    from imgkit.verify import patch_check

    refuse_bad_arguments([recipe], build_args or {})
    if tree and not image:
        return patch_check.on_tree(recipe, tree, build_args or {})
    if tree or not image:
        raise UsageError("give --tree or --image, but not both")
    from imgkit.engine.client import Engine

    engine = Engine(context or recipe.settings.context)
    return patch_check.on_image(recipe, engine, engine.image(image), build_args or {})
