"""The image as it is at one point of a recipe. The steps above that point are a whole build's, and share its cache."""

import contextlib
from collections.abc import Iterator

from imgkit.build import log
from imgkit.build.options import BuildOptions
from imgkit.build.prepare import prepare
from imgkit.engine.client import Engine
from imgkit.engine.image import Image
from imgkit.engine.temporary import temporary
from imgkit.recipe.model import Point, Recipe
from imgkit.recipe.pins import Pins
from imgkit.util.progress import Progress

Partial = contextlib.AbstractContextManager[Image]


@contextlib.contextmanager
def built(
    engine: Engine,
    recipe: Recipe,
    pins: Pins,
    options: BuildOptions,
    until: Point,
    progress: Progress,
    extract: str = "",
) -> Iterator[Image]:
    """It has no tag and no manifest, and is removed afterwards.

    Name the one path that will be read as `extract`. An engine can take many minutes to export all the layers.
    """
    prepared = prepare(engine, recipe, pins, options, progress, until, extract)
    watcher = log.Watch(recipe.target, prepared.request(), log.new_log(recipe.target), progress)
    with temporary(engine, watcher.build(engine, prepared.builder)) as image:
        yield image
