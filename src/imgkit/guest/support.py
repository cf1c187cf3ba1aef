"""What the build-time tools share: their input, their record, and finding packages without importing them."""

from __future__ import annotations

import hashlib
import importlib.machinery
import importlib.util
import json
import os
import re
import sys
from typing import Any, Callable, Dict

HOME = "/usr/share/imgkit"
RECORDS = HOME + "/records.jsonl"
Json = Dict[str, Any]


class StepError(Exception):
    """Stops the build, with a message for the user."""


def main(tool: Callable[[Json], Json | None]) -> None:
    """Run `tool` on the JSON file named on the command line, and record the entry that it returns."""
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    with open(sys.argv[1], encoding="utf-8") as file:
        spec = json.load(file)
    try:
        entry = tool(spec)
    except (StepError, OSError) as error:
        print(f"imgkit: {error}", flush=True)
        sys.exit(4)
    if entry:
        with open(RECORDS, "a", encoding="utf-8") as file:
            file.write(json.dumps(entry) + "\n")
        detail = f" ({entry['detail']})" if entry.get("detail") else ""
        print(f"imgkit: {entry['kind']} {entry['name']}: {entry['outcome']}{detail}")


def digest(data: bytes | None) -> str | None:
    return None if data is None else hashlib.sha256(data).hexdigest()


def digest_file(path: str) -> str:
    hasher = hashlib.sha256()
    with open(path, "rb") as file:
        for block in iter(lambda: file.read(1 << 20), b""):
            hasher.update(block)
    return hasher.hexdigest()


def read_text(path: str) -> str:
    """A metadata file's text; empty if there is none."""
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def find_module(name: str) -> importlib.machinery.ModuleSpec | None:
    """Where `import name` would look. No package on the way is imported, since that may need a device."""
    top, *rest = name.split(".")
    spec = importlib.util.find_spec(top)
    for part in rest:
        if not spec or spec.submodule_search_locations is None:
            return None
        folders = list(spec.submodule_search_locations)
        # Asked by its last part alone, the finder does not look for the parent in sys.modules.
        spec = importlib.machinery.PathFinder.find_spec(part, folders)
        if spec and spec.origin is None:
            within = [os.path.join(folder, part) for folder in folders]
            spec.submodule_search_locations = [folder for folder in within if os.path.isdir(folder)]
    return spec


def package_folder(name: str) -> str | None:
    """The folder of a package, or the folder that holds a module of one file."""
    spec = find_module(name)
    if spec and spec.submodule_search_locations:
        return next(iter(spec.submodule_search_locations))
    return os.path.dirname(spec.origin) if spec and spec.has_location and spec.origin else None
