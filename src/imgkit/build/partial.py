"""The image as it is at one point of a recipe. The steps above that point are a whole build's, and share its cache."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path

from imgkit.build import log
from imgkit.build.options import BuildOptions
from imgkit.build.prepare import prepare
from imgkit.engine.client import Engine
from imgkit.engine.container import is_orphan, owner, remove_orphans
from imgkit.engine.image import Image
from imgkit.recipe.model import Point, Recipe
from imgkit.recipe.pins import Pins
from imgkit.util.errors import EngineError
from imgkit.util.files import state_folder, write_whole
from imgkit.util.progress import Progress

Partial = contextlib.AbstractContextManager[Image]


@contextlib.contextmanager
def built(
    engine: Engine, recipe: Recipe, pins: Pins, options: BuildOptions, until: Point, progress: Progress
) -> Iterator[Image]:
    """It has no tag and no manifest, and is removed afterwards."""
    prepared = prepare(engine, recipe, pins, options, progress, until)
    watcher = log.Watch(recipe.target, prepared.request(), log.new_log(recipe.target), progress)
    image = watcher.build(engine, prepared.builder)
    # A note, since listing the engine's images by a label can take a minute on the containerd store.
    note = state_folder() / "partial" / image.id.rpartition(":")[2]
    try:
        write_whole(note, json.dumps([engine.name, image.id, image.arch, owner()]))
        yield image
    finally:
        engine.remove(image)
        note.unlink(missing_ok=True)
        for other in note.parent.glob("[!.]*"):
            _remove_if_orphaned(engine, other)


def _remove_if_orphaned(engine: Engine, note: Path) -> None:
    """The image of a run that was killed. Whoever has given it a tag wants to keep it."""
    with contextlib.suppress(OSError, ValueError, EngineError):
        where, name, arch, made_by = json.loads(note.read_bytes())
        if where == engine.name and is_orphan(made_by):
            if (image := engine.find(name, arch)) and not image.tags:
                remove_orphans(engine.api)  # a container of it would keep it
                engine.remove(image)
            note.unlink()
