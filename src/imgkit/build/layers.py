"""A recipe's `layers`: repacks the image that the engine has built, before it is verified."""

import contextlib

from imgkit.engine.client import Engine
from imgkit.engine.image import Image
from imgkit.engine.temporary import temporary
from imgkit.image.reader import ImageReader
from imgkit.image.resolve import in_engine
from imgkit.recipe.model import Recipe
from imgkit.repack import destinations, run
from imgkit.util.progress import Progress


def repacked(engine: Engine, recipe: Recipe, built: Image, like: ImageReader | None, progress: Progress) -> Image:
    """The built image is removed, whatever happens. Its layers stay in the builder's cache."""
    settings = recipe.settings.layers
    plan = run.Plan(base=settings.base, gpus=recipe.pruned_for, without_caches="caches" in settings.prune, like=like)
    progress.step(recipe.target, "repack")
    with contextlib.ExitStack() as stack:
        if not built.tags:
            stack.enter_context(temporary(engine, built))
        source = in_engine(engine, built, recipe.target, progress)
        present = in_engine(engine, held) if (held := engine.find(recipe.tag, built.arch)) else None
        destination = destinations.of_engine(engine, list(filter(None, (like, present, source))), stack)
        done = run.repack(source, plan, destination, progress, recipe.target)
        return destinations.loaded(engine, done.digest, built.arch)
