"""Which files are the image's own, and which the dry run has written."""

from __future__ import annotations

import contextlib
import os
import time
from pathlib import PurePath

OF_THE_SYSTEM = ("/usr/share/", "/usr/bin/", "/usr/lib/")
_BEGAN = time.time()
_written: set[str] = set()
# The file that was last opened for reading, and each SQLite database that was opened.
last_read = ""
databases: list[str] = []


def is_path(value: object) -> bool:
    """The placeholder would pass for an os.PathLike, and `isinstance` would ask a lazy proxy for its class."""
    return issubclass(type(value), (str, PurePath))


def note_opened(path: str | os.PathLike[str], flags: int) -> None:
    global last_read
    if flags & (os.O_WRONLY | os.O_RDWR):
        _written.add(os.path.abspath(path))
    else:
        last_read = os.fspath(path)


def came_with_the_image(path: object) -> bool:
    """An empty file, or a folder with only a note in it, may hold the place for a mount."""
    with contextlib.suppress(OSError, ValueError):
        if isinstance(path, (str, os.PathLike)) and os.path.abspath(path) not in _written:
            if os.path.isdir(path):
                return any(not name.lower().startswith((".", "readme")) for name in os.listdir(path))
            return os.path.getsize(path) > 0 and os.path.getmtime(path) < _BEGAN  # a library may write unseen
    return False


def is_written(path: str) -> bool:
    return os.path.abspath(path) in _written
