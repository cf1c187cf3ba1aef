"""Reads some layers of an engine's image, at a cost that does not grow with the others."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from imgkit.engine.client import Engine
from imgkit.engine.container import Container, ContainerSettings, UnstartableError
from imgkit.engine.containerd import AbsentLayerError
from imgkit.engine.image import Image
from imgkit.image.blobs import Blob, Unpacking
from imgkit.image.reader import ImageReader
from imgkit.image.resolve import in_engine
from imgkit.image.source import Addressed
from imgkit.util.errors import EngineError

T = TypeVar("T")
_MOUNTS = "/.imgkit-layers"


def read_layers(engine: Engine, image: Image, wanted: Sequence[int], read: Callable[[Unpacking], T]) -> dict[int, T]:
    """What `read` makes of each layer, by its number from 0. One that the engine has only unpacked is left out.

    The stream has the layer's files, and perhaps none of its whiteouts.
    """
    with contextlib.suppress(EngineError, UnstartableError), _from_overlay2(engine, image, wanted) as mounted:
        if mounted:
            return mounted.read_layers(wanted, read)
    opened, found = in_engine(engine, image), dict[int, T]()
    with contextlib.suppress(AbsentLayerError):
        return opened.read_layers(wanted, read)
    for number in wanted:
        with contextlib.suppress(AbsentLayerError):
            found |= opened.read_layers([number], read)
    return found


@contextlib.contextmanager
def _from_overlay2(engine: Engine, image: Image, wanted: Sequence[int]) -> Iterator[ImageReader | None]:
    """The older store exports only whole images, and first copies them on its own disk.

    It tells where each layer lies, though. Those folders are mounted read-only in a container that is never started.
    """
    with engine.asking(f"inspect {image.id[:19]}"):
        driver = engine.api.inspect_image(image.id).get("GraphDriver") or {}
    data = (driver.get("Data") or {}) if driver.get("Name") == "overlay2" else {}
    folders = [each for each in (data.get("UpperDir"), *data.get("LowerDir", "").split(":")) if each][::-1]
    if len(folders) != len(image.layers):
        yield None
        return
    # An image may have one layer twice.
    places = {image.layers[number]: f"{_MOUNTS}/{number}" for number in wanted}
    mounts = tuple((folders[number], f"{_MOUNTS}/{number}") for number in wanted)
    with Container(engine, image, ["never-started"], ContainerSettings(user="0", host_mounts=mounts)) as container:

        def blob(digest: str) -> Blob:
            return Blob(digest, sys.maxsize, container.export_folder(places[digest]), checked=False)

        # The engine locks a container while it reads from it.
        source = Addressed(b"{}", image.layers, dict.fromkeys(image.layers, 0), blob, EngineError, side_by_side=False)
        yield ImageReader(image.id[:19], image, source, engine)
