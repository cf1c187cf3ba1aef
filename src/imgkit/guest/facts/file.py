"""What is at a path, as the image's user sees it."""

from __future__ import annotations

import os
import stat

from ..support import Json, digest_file, package_folder


def resolve(location: str) -> str | None:
    """A path, or package:NAME/path, as a path; None if the package is not there."""
    if not location.startswith("package:"):
        return location
    package, _, inner = location[len("package:") :].partition("/")
    folder = package_folder(package)
    return os.path.join(folder, inner) if folder else None


def gather(path: str, hashed: bool, text_limit: int) -> Json:
    real = resolve(path)
    try:
        status = os.stat(real or "")
    except (FileNotFoundError, NotADirectoryError):
        return {"type": "broken link" if real and os.path.islink(real) else "absent"}
    assert real
    kind = "folder" if stat.S_ISDIR(status.st_mode) else "file" if stat.S_ISREG(status.st_mode) else "special"
    facts: Json = {"type": kind, "mode": stat.S_IMODE(status.st_mode), "executable": os.access(real, os.X_OK)}
    if kind == "file" and hashed:
        facts["sha256"] = digest_file(real)
    if kind == "file" and text_limit:
        with open(real, "rb") as file:
            facts["text"] = file.read(text_limit).decode("utf-8", "replace")
        facts["size"] = status.st_size
    return facts
