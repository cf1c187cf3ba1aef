"""Verifies an image against a recipe.

The checks' container starts first. What judges the answers is imported while the engine works.
"""

import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, TypeVar

from imgkit.engine.client import Engine
from imgkit.engine.image import Image
from imgkit.recipe.model import Recipe
from imgkit.verify import checking
from imgkit.verify.options import VerifyOptions

if TYPE_CHECKING:
    from imgkit.verify.report import Report
    from imgkit.verify.ruling import Ruled

T = TypeVar("T")


def verify(engine: Engine, recipe: Recipe, image: Image, reference: str, options: VerifyOptions) -> "Report":
    def rule() -> "Ruled":
        from imgkit.verify import ruling

        return ruling.apply(engine, recipe, image, options.strict, options.secrets)

    with _meanwhile(engine, rule) as ruled:
        checked = checking.ask(engine, recipe, image, options)
        from imgkit.verify import judging

        return judging.report(recipe, image, reference, options, checked, ruled.result)


@contextlib.contextmanager
def _meanwhile(engine: Engine, work: Callable[[], T]) -> Iterator[Future[T]]:
    """The rules have a container of their own, so they need not wait for the checks."""
    with ThreadPoolExecutor(1) as pool:
        try:
            yield pool.submit(work)
        except KeyboardInterrupt:
            engine.cancel()
            raise
