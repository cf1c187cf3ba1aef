"""Builds several targets, side by side if asked. One's failure never stops another."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from graphlib import CycleError, TopologicalSorter
from typing import TypeVar

from imgkit.build import pipeline
from imgkit.build.build_args import refuse_bad_arguments
from imgkit.build.options import BuildOptions, BuildResult
from imgkit.config.mounts import parsed
from imgkit.engine.client import Engines
from imgkit.lock import lockfile
from imgkit.recipe.model import Recipe
from imgkit.registry.reference import Reference
from imgkit.util.errors import BuildError, UsageError
from imgkit.util.progress import Progress
from imgkit.verify.mounts import Mounts

T = TypeVar("T")


def build_all(recipes: Sequence[Recipe], options: BuildOptions, jobs: int, progress: Progress) -> list[BuildResult]:
    refuse_bad_options(recipes, options)
    pins = {recipe.target: lockfile.pins(recipe) for recipe in recipes}
    engines = Engines()

    def one(recipe: Recipe, bases: list[BuildResult]) -> BuildResult:
        for failed in (base for base in bases if base.error):
            progress.finish(recipe.target, "not built", False)
            error = f"{recipe.target} was not built, since its base {failed.target} failed"
            return BuildResult(target=recipe.target, error=error, exit_code=BuildError.exit_code)
        return pipeline.build(engines, recipe, pins[recipe.target], options, progress)

    return in_order(recipes, one, jobs, engines)


def in_order(recipes: Sequence[Recipe], work: Callable[[Recipe, list[T]], T], jobs: int, engines: Engines) -> list[T]:
    """`work` for each recipe, given the results of the targets that are its bases."""
    by_target = {recipe.target: recipe for recipe in recipes}
    makers = {recipe.tag: recipe.target for recipe in recipes}
    needs = {
        recipe.target: [
            makers[tag] for tag in recipe.base_tags.values() if makers.get(tag, recipe.target) != recipe.target
        ]
        for recipe in recipes
    }
    try:
        order = list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        raise UsageError(f"these targets are each other's bases: {' -> '.join(error.args[1])}") from None
    if jobs == 1:
        done: dict[str, T] = {}
        for target in order:
            done[target] = work(by_target[target], [done[base] for base in needs[target]])
        return [done[target] for target in by_target]
    futures: dict[str, Future[T]] = {}
    with ThreadPoolExecutor(jobs) as pool:
        try:
            for target in order:  # bases start first, so a waiting job never starves one
                futures[target] = pool.submit(
                    lambda own: work(by_target[own], [futures[base].result() for base in needs[own]]), target
                )
            return [futures[target].result() for target in by_target]
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            engines.cancel()
            raise


def refuse_bad_options(recipes: Sequence[Recipe], options: BuildOptions) -> None:
    Mounts().of(parsed(options.mounts))
    if options.tags and len(recipes) > 1:
        raise UsageError("--tag names one image, and there are several targets")
    if options.like and len(recipes) > 1:
        raise UsageError("--like names one image, and there are several targets")
    for tag in options.tags or ():
        if Reference.parse(tag).digest:
            raise UsageError(f"--tag cannot hold a digest: {tag}")
    refuse_bad_arguments(recipes, options.build_args)
