"""Reads, through the engine, what an image's command needs in order to start. Nothing runs."""

import functools

from imgkit.engine.client import Engine
from imgkit.engine.container import Container, ContainerSettings
from imgkit.engine.image import Image
from imgkit.guest.probe.files import Status
from imgkit.guest.probe.read import start


def gather(engine: Engine, image: Image) -> start.Start:
    if not (argv := image.entrypoint + image.cmd):
        return start.Start()
    with Container(engine, image, argv, ContainerSettings(confined=True)) as container:
        return start.gather(_Heads(container), argv, image.env, image.workdir)


class _Heads:
    """One request a path brings both its status and its first bytes."""

    def __init__(self, container: Container) -> None:
        self._head = functools.cache(functools.partial(container.read, keep=start.HEAD_BYTES, hashed=False))

    def status(self, path: str) -> Status | None:
        found = self._head(path)
        return Status(found.type, found.mode, found.size) if found else None

    def read(self, path: str, limit: int) -> bytes:
        found = self._head(path)
        return found.start[:limit] if found else b""
