"""Reads some layers of an engine's image, at a cost that does not grow with the others."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from imgkit import agent
from imgkit.engine.client import Engine
from imgkit.engine.container import Container, ContainerSettings, NoSuchProgramError, UnstartableError
from imgkit.engine.containerd import AbsentLayerError
from imgkit.engine.image import Image
from imgkit.engine.stream import STDOUT
from imgkit.image.blobs import Blob, Unpacking
from imgkit.image.reader import ImageReader
from imgkit.image.resolve import in_engine
from imgkit.image.source import Addressed
from imgkit.util import limits
from imgkit.util.errors import EngineError

T = TypeVar("T")
_MOUNTS = "/.imgkit-layers"
_WORTH_A_START_BYTES = 256 * limits.MIB
_SECONDS = 3600


def read_layers(
    engine: Engine, image: Image, wanted: Sequence[int], read: Callable[[Unpacking], T], needs_code: bool = True
) -> dict[int, T]:
    """What `read` makes of each layer, by its number from 0. One that the engine has only unpacked is left out.

    The stream has the layer's files, and perhaps none of its whiteouts. Unless it `needs_code`, it may also lack
    ELF files and the code of Python packages.
    """
    filtered = not needs_code and image.size > _WORTH_A_START_BYTES and image.arch in agent.ARCHES
    with (
        contextlib.suppress(EngineError, UnstartableError, NoSuchProgramError),
        _from_overlay2(engine, image, wanted, filtered) as mounted,
    ):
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
def _from_overlay2(engine: Engine, image: Image, wanted: Sequence[int], filtered: bool) -> Iterator[ImageReader | None]:
    """The older store exports only whole images, and first copies them on its own disk.

    It tells where each layer lies, though. Those folders are mounted read-only in a container. Only the agent runs
    there, and only if the stream is `filtered`: the engine itself takes minutes to send 10 GB of small files.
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
    with Container(engine, image, [agent.PATH, "wait"], ContainerSettings(user="0", host_mounts=mounts)) as container:
        if filtered:
            container.put({agent.PATH: agent.program(image.arch)}, 0o755)
            container.start()

        def blob(digest: str) -> Blob:
            chunks = _without_code(container, places[digest]) if filtered else container.export_folder(places[digest])
            return Blob(digest, sys.maxsize, chunks, checked=False)

        # The engine locks a container while it reads from it.
        source = Addressed(b"{}", image.layers, dict.fromkeys(image.layers, 0), blob, EngineError, side_by_side=False)
        yield ImageReader(image.id[:19], image, source, engine)


def _without_code(container: Container, folder: str) -> Iterator[bytes]:
    end = b""
    with container.attach([agent.PATH, "tar", folder], {}, _SECONDS) as running:
        for data in (data for stream, data in running.frames if stream == STDOUT):
            end = (end + data[-len(agent.WHOLE) :])[-len(agent.WHOLE) :]
            yield data
    if end != agent.WHOLE:
        raise EngineError(f"the agent could not read all of {folder}")
