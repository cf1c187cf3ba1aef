"""Reads what an image's command needs in order to start. The command does not run."""

import functools

from imgkit.engine.client import Engine
from imgkit.engine.container import Container, ContainerSettings
from imgkit.engine.image import Image
from imgkit.facts.asking import Answer, Request, read
from imgkit.guest.probe.files import Status
from imgkit.guest.probe.read import start


def request(image: Image) -> Request[start.Start]:
    return Request(read(start.gather, image.entrypoint + image.cmd, image.workdir))


def facts(engine: Engine, image: Image, answer: Answer[start.Start]) -> start.Start:
    """Where the probe could not read the files, for want of Python or of permission, the engine does."""
    if not answer.error:
        return answer.facts
    if not (argv := image.entrypoint + image.cmd):
        return start.Start()
    with Container(engine, image, argv, ContainerSettings(confined=True)) as container:
        return start.follow(_Heads(container), argv, image.env, image.workdir)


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
