"""The image's manifest, and today's hash of each file that it vouches for."""

from __future__ import annotations

import os

from ... import distributions, manifest
from ...support import Json, digest_file, read_text
from ..live import Live


def gather() -> Json:
    text = read_text(manifest.PATH)
    view = Live()
    files: Json = {}
    for location in manifest.locations(text):
        path = view.locate(location)
        try:
            files[location] = {"path": path, "sha256": digest_file(path or "")}
        except PermissionError:
            files[location] = {"path": os.path.realpath(path or ""), "unreadable": True}
        except OSError:
            files[location] = {"path": path, "sha256": None}
    versions = {name: distributions.version(name) for name in manifest.conditions(text)}
    return {"text": text, "files": files, "versions": versions}
