"""Finds where a mount takes the place of an image's own files, so that a verification did not run those."""

import posixpath
from collections.abc import Sequence

from imgkit.engine.client import Engine
from imgkit.engine.container import Container, ContainerSettings
from imgkit.engine.image import Image
from imgkit.engine.mounts import HostFiles


def replaced_files(engine: Engine, image: Image, mounts: Sequence[HostFiles]) -> tuple[str, ...]:
    """For each mount that has a file where the image has one, or the code of its command, the first such path."""
    if not mounts:
        return ()
    with Container(engine, image, ["never-started"], ContainerSettings(user="0")) as container:
        return tuple(filter(None, (_code_in(image, each) or _first_replaced(container, each) for each in mounts)))


def _code_in(image: Image, mount: HostFiles) -> str:
    words = " ".join((*image.entrypoint, *image.cmd)).split()
    scripts = [*words[:1], *(word for word in words if word.endswith((".py", ".sh")))]
    modules = [word.partition(":")[0].replace(".", "/") + end for word in words for end in (".py", "/__init__.py")]
    paths = (posixpath.normpath(posixpath.join(image.workdir or "/", each)) for each in (*scripts, *modules))
    given = {posixpath.normpath(posixpath.join(mount.target, name)) for name in mount.files}
    return next((path for path in paths if path in given), "")


def _first_replaced(container: Container, mount: HostFiles) -> str:
    if mount.files == ("",):
        return mount.target if container.read(mount.target, 0, hashed=False) else ""
    given = set(mount.files)
    with container.archive(posixpath.join(mount.target, ".")) as tar:
        names = (posixpath.normpath(member.name) for member in tar or () if member.size)
        return next((posixpath.join(mount.target, name) for name in names if name in given), "")
