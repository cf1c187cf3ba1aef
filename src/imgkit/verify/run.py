"""Verifies an image against a recipe.

The trial comes first, since it shows the environment that the checks and the rules then work in, side by side.
What judges their answers is imported while the engine works.
"""

import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, TypeVar

from imgkit.engine.client import Engine
from imgkit.engine.container import UnstartableError
from imgkit.engine.image import Image
from imgkit.guest.probe.environment import Environment
from imgkit.recipe.model import Recipe
from imgkit.verify import checks
from imgkit.verify.collect import entrypoint
from imgkit.verify.collect.collector import Collector
from imgkit.verify.options import Conditions
from imgkit.verify.trial import for_recipe

if TYPE_CHECKING:
    from imgkit.verify.report import Report
    from imgkit.verify.rules import RuleResults

T = TypeVar("T")


def verify(engine: Engine, recipe: Recipe, image: Image, reference: str, conditions: Conditions) -> "Report":
    tried = for_recipe.trial(engine, recipe, image, conditions)
    environment = for_recipe.environment(recipe, image, tried)
    collector = Collector(engine, image, [recipe.settings.python], environment=environment, cached=True)
    _complete_environment(collector, recipe)

    def rule() -> "RuleResults":
        from imgkit.verify import rules

        return rules.apply(engine, recipe, collector, conditions, tried)

    with _meanwhile(engine, rule) as ruled:
        checked = checks.ask(engine, recipe, image, conditions, tried, collector.environment)
        from imgkit.verify import results

        return results.report(recipe, image, reference, conditions, tried.trial, checked, ruled.result)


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
