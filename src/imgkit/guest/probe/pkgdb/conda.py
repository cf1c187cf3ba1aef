"""conda, mamba and pixi keep a JSON file for each package in an environment's conda-meta."""

from __future__ import annotations

import contextlib
import json
import posixpath
import re
from typing import Any

from ..files import NOT_THE_IMAGE, Files
from ..view import View, search_path
from .package import Database, Package

PATHS = r"/conda-meta/[^/]+\.json$"
_FOLDER = "/conda-meta"


def prefix_of(path: str) -> str:
    """The environment whose conda-meta is this path or holds it. Empty for any other path."""
    prefix, found, _ = f"{path}/".partition(_FOLDER + "/")
    return (prefix or "/") if found else ""


def read(files: Files, prefix: str, name: str = "") -> Database:
    """All in one environment, or those of that name. A damaged record still tells its package by its file's name."""
    found: Database = {}
    folder = prefix.rstrip("/") + _FOLDER
    for file in (file for file in files.names(folder) if file.endswith(".json")):
        own_name, version, build = [*file[: -len(".json")].rsplit("-", 2), "", ""][:3]
        if name.lower() in ("", own_name.lower()):
            record = _record(files.text(f"{folder}/{file}"))
            subdir, listed = str(record.get("subdir") or ""), record.get("files")
            channel = _channel(str(record.get("channel") or ""), subdir)
            package = Package(own_name, version, "conda", prefix, subdir, build=build, channel=channel)
            relative = listed if isinstance(listed, list) else ()
            found[package] = [f"{prefix.rstrip('/')}/{path}" for path in relative if isinstance(path, str)].copy
    return found


def in_use(view: View) -> Database:
    """The environments of the command's Python and of its PATH. With no Python to say which count, all do."""
    return view.once(_in_use)


def _in_use(view: View) -> Database:
    files = view.files
    prefixes = [folder.rpartition("/lib/")[0] for folder in view.python.path]
    prefixes += [view.env.get("CONDA_PREFIX", ""), *(posixpath.join(folder, "..") for folder in search_path(view.env))]
    if not view.python.version:
        prefixes += (prefix_of(folder) for folder, _ in files.walk("/", NOT_THE_IMAGE))
    real = dict.fromkeys(files.real(prefix) for prefix in prefixes if prefix.startswith("/"))
    return {package: paths for prefix in real for package, paths in read(files, prefix).items()}


def _record(text: str) -> dict[str, Any]:
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(record := json.loads(text), dict):
            return record
    return {}


def _channel(url: str, subdir: str) -> str:
    """Its name alone, since its URL may hold a password or a token."""
    path = re.sub(r"^\w+://[^/]*|/t/[^/]+", "", url)
    parts = [part for part in path.split("/") if part not in ("", subdir)]
    return "/".join(parts[-3:] if parts[-2:-1] == ["label"] else parts[-1:])
