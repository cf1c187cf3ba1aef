from __future__ import annotations
import hashlib
import importlib.machinery
import importlib.util
import os
import re
from typing import Any, Dict
HOME = "/usr/share/imgkit"
RECORDS = HOME + "/records.jsonl"
Json = Dict[str, Any]
class StepError(Exception):
    pass
def digest(data: bytes | None) -> str | None:
    return None if data is None else hashlib.sha256(data).hexdigest()
def digest_file(path: str) -> str:
    hasher = hashlib.sha256()
    with open(path, "rb") as file:
        for block in iter(lambda: file.read(1 << 20), b""):
            hasher.update(block)
    return hasher.hexdigest()
def read_text(path: str) -> str:
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read()
    except OSError:
        return ""
def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
def find_module(name: str) -> importlib.machinery.ModuleSpec | None:
    top, *rest = name.split(".")
    spec = importlib.util.find_spec(top)
    for part in rest:
        if not spec or spec.submodule_search_locations is None:
            return None
        folders = list(spec.submodule_search_locations)
        spec = importlib.machinery.PathFinder.find_spec(part, folders)
        if spec and spec.origin is None:
            within = [os.path.join(folder, part) for folder in folders]
            spec.submodule_search_locations = [folder for folder in within if os.path.isdir(folder)]
    return spec
def package_folder(name: str) -> str | None:
    spec = find_module(name)
    if spec and spec.submodule_search_locations:
        return next(iter(spec.submodule_search_locations))
    return os.path.dirname(spec.origin) if spec and spec.has_location and spec.origin else None
