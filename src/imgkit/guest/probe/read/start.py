"""The programs that the kernel would need to start a command."""

from __future__ import annotations

import posixpath
import re
from typing import Mapping, NamedTuple, Protocol, Sequence

from ..files import Status
from ..view import View

HEAD_BYTES = 4096
_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_LOADER = re.compile(rb"(/[\w/.+-]*/ld-[\w.-]+)\0")


class Paths(Protocol):
    """The part of Files that an engine can give too, in an image without Python."""

    def status(self, path: str) -> Status | None: ...
    def read(self, path: str, limit: int) -> bytes: ...


class Program(NamedTuple):
    """`line` is the first line of a file that is not ELF, and `interpreters` are those that it names."""

    name: str
    status: Status | None
    absent_loader: str | None = None
    line: str | None = None
    interpreters: tuple[Program, ...] = ()


class Start(NamedTuple):
    """`program` is None for an image with no command. `by_shell` is the one that `sh -c` goes on to run."""

    program: Program | None = None
    by_shell: Program | None = None


def gather(view: View, argv: Sequence[str], workdir: str) -> Start:
    return follow(view.files, argv, view.env, workdir)


def follow(files: Paths, argv: Sequence[str], env: Mapping[str, str], workdir: str) -> Start:
    def program(name: str, depth: int = 4) -> Program:
        folders = [""] if "/" in name else env.get("PATH", _PATH).split(":")
        paths = (posixpath.join(workdir, folder, name) for folder in folders)
        path = next((path for path in paths if files.status(path)), None)
        status = files.status(path) if path else None
        if not path or not status or status.type != "file":
            return Program(name, status)
        head = files.read(path, HEAD_BYTES)
        if head.startswith(b"\x7fELF"):
            loaders = (found.decode() for found in _LOADER.findall(head)[:1])
            return Program(name, status, next((each for each in loaders if not files.status(each)), None))
        line = head.partition(b"\n")[0].decode(errors="replace")
        named = _interpreters(line) if depth and line.startswith("#!") else []
        return Program(name, status, None, line, tuple(program(each, depth - 1) for each in named))

    if not argv:
        return Start()
    is_shell = list(argv[1:2]) == ["-c"] and argv[0].endswith("sh")
    started = re.match(r"(?:exec )?(/[\w/.+-]+)(?: |$)", "".join(argv[2:3])) if is_shell else None
    return Start(program(argv[0]), program(started[1]) if started else None)


def _interpreters(line: str) -> list[str]:
    first, *rest = line[2:].split() or [""]
    named = [word for word in rest if first.endswith("/env") and not word.startswith("-") and "=" not in word]
    return [first, *named[:1]]
