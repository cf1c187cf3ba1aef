"""Reads what the platform tables point at: torch's build, and version files."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple, Sequence

from .view import View

if TYPE_CHECKING:
    from .tables import VersionSource


class Stated(NamedTuple):
    """A version, and the file or $VARIABLE that gave it."""

    version: str
    origin: str


def torch_build(view: View) -> dict[str, str] | None:
    """The text values in torch/version.py, read without importing torch."""
    path = view.locate("package:torch/version.py")
    if not path or not view.files.is_file(path):
        return None
    return dict(re.findall(r"^(\w+)[^=\n]*= *['\"]([^'\"]*)['\"]", view.files.text(path), re.MULTILINE))


def expand(view: View, pattern: str) -> list[str]:
    """The paths that match, with variables expanded. A variable that is not set matches nothing."""
    expanded = re.sub(r"\$(\w+|\{[^}]*\})", lambda found: view.env.get(found[1].strip("{}"), "$"), pattern)
    return view.files.glob(expanded) if "$" not in expanded else []


def find_version(view: View, sources: Sequence[VersionSource]) -> Stated | None:
    """The first version that one of `sources` gives."""
    for source in sources:
        if source.env:
            texts = {"$" + source.env: view.env.get(source.env, "")}
        elif source.link:
            texts = {path: view.files.real(path) for path in expand(view, source.link)}
        else:
            texts = {path: view.files.text(path) for path in expand(view, source.file or "")}
        for origin, text in texts.items():
            found = re.search(source.pattern, text, re.MULTILINE)
            if found and found.group(1) is not None:
                return Stated(found.group(1), origin)
    return None
