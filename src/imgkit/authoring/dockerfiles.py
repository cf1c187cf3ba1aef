"""The Dockerfiles under images/: writes them, and tells which are stale."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from imgkit.config import context_snapshot, dockerignore
from imgkit.config.project import GENERATED, is_generated
from imgkit.dockerfile.renderer import render
from imgkit.lock import lockfile
from imgkit.recipe.model import Recipe
from imgkit.util.errors import UsageError
from imgkit.util.files import write_whole


@dataclass(frozen=True)
class Rendered:
    target: str
    path: Path
    state: Literal["current", "written", "removed", "stale", "missing", "orphaned"]


def path_of(recipe: Recipe) -> Path:
    return recipe.project.root / recipe.committed_as


def text_of(recipe: Recipe) -> str:
    if context := recipe.build_context:
        context_snapshot.listed(context)  # refuses a source that is missing
    return render(recipe, lockfile.pins(recipe)).text


def _files_of(recipe: Recipe) -> dict[Path, bytes]:
    """Docker looks for a Dockerfile's own ignore file beside it, so the rendered one needs a copy."""
    path = path_of(recipe)
    files = {path: text_of(recipe).encode()}
    if (context := recipe.build_context) and context.has_own_ignore_file:
        head = f"{GENERATED}from {context.ignore_file.name}.\n".encode()
        files[path.with_name(path.name + dockerignore.NAME)] = head + _read(context.ignore_file).removeprefix(
            codecs.BOM_UTF8
        )
    return files


def refresh(recipes: Sequence[Recipe], *, check: bool = False, prune: bool = False) -> list[Rendered]:
    """With `check` nothing is written. `prune` takes in the generated files that no recipe gives any more."""
    texts = [(recipe, file, text, _read(file)) for recipe in recipes for file, text in _files_of(recipe).items()]
    for recipe, file, _, old in texts:
        if old and not check and not is_generated(old):
            raise UsageError(
                f"{recipe.project.shown(file)} was not written by imgkit",
                advice="Move it away, or use --stdout.",
            )
    results = []
    for recipe, file, text, old in texts:
        path = recipe.project.shown(file)
        if old == text:
            results.append(Rendered(recipe.target, path, "current"))
        elif check:
            results.append(Rendered(recipe.target, path, "stale" if old else "missing"))
        else:
            write_whole(file, text)
            results.append(Rendered(recipe.target, path, "written"))
    projects = {recipe.project for recipe in recipes if prune}
    generated = {path: project for project in projects for path in project.images.glob("*/Dockerfile*")}
    for path in sorted(generated.keys() - {file for _, file, _, _ in texts}):
        if is_generated(_read(path)):
            results.append(Rendered("", generated[path].shown(path), "orphaned" if check else "removed"))
            if not check:
                path.unlink()
    return results


def _read(path: Path) -> bytes:
    """A checkout with CRLF line endings is not stale."""
    return path.read_bytes().replace(b"\r\n", b"\n") if path.is_file() else b""
