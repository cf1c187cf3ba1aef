"""Whether the kernel could start an image's command. Its files are read through the engine, and nothing runs."""

import posixpath
import re
from typing import NamedTuple

from imgkit.engine.client import Engine
from imgkit.engine.container import Container, ContainerSettings
from imgkit.engine.image import Image

_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_LOADER = re.compile(rb"(/[\w/.+-]*/ld-[\w.-]+)\0")


class Fault(NamedTuple):
    evidence: str
    cure: str


def fault(engine: Engine, image: Image) -> Fault | None:
    if not (argv := image.entrypoint + image.cmd):
        return None
    with Container(engine, image, argv, ContainerSettings(confined=True)) as container:
        found = _fault(container, image, argv[0])
        if not found and argv[1:2] == ["-c"] and argv[0].endswith("sh"):
            started = re.match(r"(?:exec )?(/[\w/.+-]+)(?: |$)", "".join(argv[2:3]))
            found = _fault(container, image, started[1], by_shell=True) if started else None
    return found


def _fault(container: Container, image: Image, name: str, depth: int = 4, by_shell: bool = False) -> Fault | None:
    folders = [""] if "/" in name else image.env.get("PATH", _PATH).split(":")
    paths = (posixpath.join(image.workdir, folder, name) for folder in folders)
    found = next((file for path in paths if (file := container.read(path, 4096, hashed=False))), None)
    if not found or found.type != "file":
        where = "a file of the image" if "/" in name else "on the PATH"
        return Fault(f"{name} is not {where}", "Install it, or correct its name.")
    if not found.mode & 0o111:
        return Fault(f"{name} has the mode {found.mode:04o}", "Make it executable.")
    if found.start.startswith(b"\x7fELF"):
        loader = _LOADER.search(found.start)
        if loader and not container.read(path := loader[1].decode(), 0, hashed=False):
            return Fault(f"{name} needs the loader {path}", "Build it for this image's C library and CPU.")
        return None
    line = found.start.partition(b"\n")[0].decode(errors="replace")
    if not line.startswith("#!"):
        cure = "Add that line, with no byte order mark before it."
        return None if by_shell else Fault(f"{name} does not start with #!", cure)
    if line.endswith("\r"):
        return Fault(f"{name} has CRLF line endings", "Save it with LF.")
    interpreter, *rest = line[2:].split() or [""]
    named = [word for word in rest if interpreter.endswith("/env") and not word.startswith("-") and "=" not in word]
    for program in (interpreter, *named[:1]) if depth else ():
        if inner := _fault(container, image, program, depth - 1):
            return Fault(f"{name} starts with {line}, and {inner.evidence}", inner.cure)
    return None
