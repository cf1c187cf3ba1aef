"""Reads what the platform tables point at: torch's build, and version files."""

from __future__ import annotations

import glob
import importlib
import os
import re
from typing import Any

from .support import Json, package_folder, read_text


def torch_build() -> Json | None:
    """The text values in torch/version.py, read without importing torch."""
    folder = package_folder("torch")
    if not folder or not os.path.isfile(os.path.join(folder, "version.py")):
        return None
    text = read_text(os.path.join(folder, "version.py"))
    return dict(re.findall(r"^(\w+)[^=\n]*= *['\"]([^'\"]*)['\"]", text, re.MULTILINE))


def device_module(signs: Json) -> Any:
    """torch.cuda, or its like for the platform."""
    torch = importlib.import_module("torch")
    if signs["companion"]:
        importlib.import_module(signs["companion"])
    return getattr(torch, signs["device"])


def expand(pattern: str) -> list[str]:
    """The paths that match, with variables expanded. A variable that is not set matches nothing."""
    return sorted(glob.glob(os.path.expandvars(pattern))) if "$" not in os.path.expandvars(pattern) else []


def find_version(sources: list[Json]) -> Json | None:
    """The first version that one of `sources` gives, and where it stood."""
    for source in sources:
        if source["env"]:
            texts = {"$" + source["env"]: os.environ.get(source["env"], "")}
        elif source["link"]:
            texts = {path: os.path.realpath(path) for path in expand(source["link"])}
        else:
            texts = {path: read_text(path) for path in expand(source["file"])}
        for origin, text in texts.items():
            found = re.search(source["pattern"], text, re.MULTILINE)
            if found:
                return {"version": found.group(1), "origin": origin}
    return None
