"""Whether the kernel could start an image's command. Its files are read through the engine, and nothing runs."""

import posixpath
import re
from collections.abc import Iterator

from imgkit.engine.client import Engine, Image
from imgkit.engine.container import Container, ContainerSettings
from imgkit.insight.findings import Finding

_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_LOADER = re.compile(rb"(/[\w/.+-]*/ld-[\w.-]+)\0")


def entrypoint(engine: Engine, image: Image) -> Iterator[Finding]:
    if not (argv := image.entrypoint + image.cmd):
        return
    with Container(engine, image.id, argv, ContainerSettings(confined=True)) as container:
        fault = _fault(container, image, argv[0])
        if not fault and argv[1:2] == ["-c"] and argv[0].endswith("sh"):
            started = re.match(r"(?:exec )?(/[\w/.+-]+)(?: |$)", "".join(argv[2:3]))
            fault = _fault(container, image, started[1], by_shell=True) if started else None
    if fault:
        yield Finding("fault", "entrypoint", argv[0], *fault)


def _fault(
    container: Container, image: Image, name: str, depth: int = 4, by_shell: bool = False
) -> tuple[str, str] | None:
    """The evidence and the cure."""
    folders = [""] if "/" in name else image.env.get("PATH", _PATH).split(":")
    paths = (posixpath.join(image.workdir, folder, name) for folder in folders)
    found = next((file for path in paths if (file := container.read(path, 4096, hashed=False))), None)
    if not found or found.type != "file":
        return (
            f"{name} is not {'a file of the image' if '/' in name else 'on the PATH'}",
            "Install it, or correct its name.",
        )
    if not found.mode & 0o111:
        return f"{name} has the mode {found.mode:04o}", "Make it executable."
    if found.start.startswith(b"\x7fELF"):
        loader = _LOADER.search(found.start)
        if loader and not container.read(loader[1].decode(), 0, hashed=False):
            return f"{name} needs the loader {loader[1].decode()}", "Build it for this image's C library and CPU."
        return None
    line = found.start.partition(b"\n")[0].decode(errors="replace")
    if not line.startswith("#!"):
        return (
            None
            if by_shell
            else (f"{name} does not start with #!", "Add that line, with no byte order mark before it.")
        )
    if line.endswith("\r"):
        return f"{name} has CRLF line endings", "Save it with LF."
    interpreter, *rest = line[2:].split() or [""]
    named = (
        [word for word in rest if not word.startswith("-") and "=" not in word][:1]
        if interpreter.endswith("/env")
        else []
    )
    faults = (_fault(container, image, each, depth - 1) for each in (interpreter, *named) if depth)
    return next(((f"{name} starts with {line}, and {fault[0]}", fault[1]) for fault in faults if fault), None)
