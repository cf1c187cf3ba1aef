"""What is at a path, as the image's user sees it."""

from __future__ import annotations

from typing import NamedTuple

from ..view import View


class FileFacts(NamedTuple):
    """`type` is file, folder, special, broken link or absent. `sha256` and `text` are read only if asked for."""

    type: str
    mode: int = 0
    executable: bool = False
    size: int = 0
    sha256: str | None = None
    text: str = ""


def gather(view: View, location: str, hashed: bool, text_limit: int) -> FileFacts:
    files, path = view.files, view.locate(location)
    status = files.status(path) if path else None
    if not path or not status:
        return FileFacts("broken link" if path and files.is_link(path) else "absent")
    is_file = status.type == "file"
    sha256 = files.sha256(path) if is_file and hashed else None
    text = files.read(path, text_limit).decode("utf-8", "replace") if is_file and text_limit else ""
    return FileFacts(status.type, status.mode, files.may_execute(path), status.size, sha256, text)
