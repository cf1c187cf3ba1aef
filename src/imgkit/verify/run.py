"""Verifies an image against a recipe.

The trial comes first, since it shows the environment that the checks and the rules then work in, side by side.
What judges their answers is imported while the engine works.
"""

import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from imgkit.engine.client import Engine
from imgkit.engine.container import UnstartableError
from imgkit.engine.image import Image
from imgkit.facts.trial import Trial, TrialRun
from imgkit.guest.probe.environment import Environment
from imgkit.recipe.model import Recipe
from imgkit.verify import checks
from imgkit.verify.collect import entrypoint
from imgkit.verify.collect.collector import Collector
from imgkit.verify.options import Conditions, VerifyOptions
from imgkit.verify.replaced_files import replaced_files
from imgkit.verify.report import TRIAL, Report, Result
from imgkit.verify.trial import for_recipe

if TYPE_CHECKING:
    from imgkit.verify.rules import RuleResults

T = TypeVar("T")


def verify(engine: Engine, recipe: Recipe, image: Image, reference: str, conditions: Conditions) -> Report:
    tried = for_recipe.trial(engine, recipe, image, conditions)
    collector = _collector(engine, recipe, image, tried)

    def rule() -> "RuleResults":
        from imgkit.verify import rules

        return rules.apply(engine, recipe, collector, conditions, tried)

    with _meanwhile(engine, rule) as ruled:
        checked = checks.ask(engine, recipe, image, conditions, tried, collector.environment)
        from imgkit.verify import results

        report = results.report(recipe, image, reference, conditions, tried.trial, checked, ruled.result)
    with contextlib.suppress(UnstartableError):  # which the report says already
        report = replace(report, replaced=replaced_files(engine, image, conditions.added_mounts))
    return report


def one(engine: Engine, recipe: Recipe, image: Image, options: VerifyOptions, like: Result) -> Result | None:
    """The result of that name, with as little else run as can be. None for a rule that has nothing to say."""
    from imgkit.verify import policy, results

    own = tuple(each for each in recipe.checks if each.title == like.name)[:1]
    services = tuple(each for each in recipe.checks if each.test.starts_image and like.kind == TRIAL)
    recipe = replace(recipe, checks=own or services)
    conditions = Conditions(recipe, image.arch, options)
    if like.kind == TRIAL and not (tried := for_recipe.trial(engine, recipe, image, conditions)).is_bare:
        return policy.trial_result(tried.trial)
    if not own:
        report = verify(engine, recipe, image, image.id, conditions)
        return next((each for each in report.results if each.name == like.name), None)
    unstarted = TrialRun(Trial(outcome="skipped", reached=""))
    tried = for_recipe.trial(engine, recipe, image, conditions) if conditions.service else unstarted
    checked = checks.ask(engine, recipe, image, conditions, tried, _collector(engine, recipe, image, tried).environment)
    if isinstance(checked, UnstartableError):
        return replace(like, comparisons=(), output="", detail=checked.cause)
    return next((results.judge(check, answer, recipe.scope) for check, answer in checked.answers if answer), None)


def _collector(engine: Engine, recipe: Recipe, image: Image, tried: TrialRun) -> Collector:
    environment = for_recipe.environment(recipe, image, tried)
    collector = Collector(engine, image, [recipe.settings.python], environment=environment, cached=True)
    _complete_environment(collector, recipe)
    return collector


def _complete_environment(collector: Collector, recipe: Recipe) -> None:
    if collector.environment is None and not entrypoint.is_bare(collector.image):
        from imgkit.verify.collect.overview import find_environment, start_request

        with contextlib.suppress(UnstartableError):  # which the checks meet too, and report
            find_environment(collector, start_request(collector, recipe.scope.known, bool(recipe.settings.trial.skip)))
    collector.environment = collector.environment or Environment()


@contextlib.contextmanager
def _meanwhile(engine: Engine, work: Callable[[], T]) -> Iterator[Future[T]]:
    """The rules have a container of their own, so they need not wait for the checks."""
    with ThreadPoolExecutor(1) as pool:
        try:
            yield pool.submit(work)
        except KeyboardInterrupt:
            engine.cancel()
            raise
