"""An image with no tag that lasts for one job. One that a killed run has left is removed by the next."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path

from imgkit.engine.client import Engine
from imgkit.engine.container import is_orphan, owner, remove_orphans
from imgkit.engine.image import Image
from imgkit.util.errors import EngineError
from imgkit.util.files import state_folder, write_whole


@contextlib.contextmanager
def temporary(engine: Engine, image: Image) -> Iterator[Image]:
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
