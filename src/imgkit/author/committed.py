"""The Dockerfiles under images/: writes them, and tells which are stale."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from imgkit.base.errors import UsageError
from imgkit.base.files import write_whole
from imgkit.config import snapshot
from imgkit.config.project import GENERATED
from imgkit.lock import lockfile
from imgkit.recipe.model import Recipe
from imgkit.render.renderer import render


@dataclass(frozen=True)
class Rendered:
    target: str
    path: Path
    state: Literal["current", "written", "removed", "stale", "missing", "orphaned"]


def path_of(recipe: Recipe) -> Path:
    return recipe.project.root / recipe.committed_as


def text_of(recipe: Recipe) -> str:
    if context := recipe.build_context:
        snapshot.listed(context)  # refuses a source that is missing
    return render(recipe, lockfile.pins(recipe)).text


def refresh(recipes: Sequence[Recipe], *, check: bool = False, prune: bool = False) -> list[Rendered]:
    """With `check` nothing is written. `prune` takes in the generated files that no recipe gives any more."""
    texts = [(recipe, text_of(recipe), _read(path_of(recipe))) for recipe in recipes]
    for recipe, _, old in texts:
        if old and not check and not old.startswith(GENERATED):
            raise UsageError(
                f"{recipe.project.shown(path_of(recipe))} was not written by imgkit",
                advice="Move it away, or use --stdout.",
            )
    results = []
    for recipe, text, old in texts:
        path = recipe.project.shown(path_of(recipe))
        if old == text.encode():
            results.append(Rendered(recipe.target, path, "current"))
        elif check:
            results.append(Rendered(recipe.target, path, "stale" if old else "missing"))
        else:
            write_whole(path_of(recipe), text)
            results.append(Rendered(recipe.target, path, "written"))
    projects = {recipe.project for recipe in recipes if prune}
    generated = {path: project for project in projects for path in project.images.glob("*/Dockerfile*")}
    for path in sorted(generated.keys() - set(map(path_of, recipes))):
        if _read(path).startswith(GENERATED):
            results.append(Rendered("", generated[path].shown(path), "orphaned" if check else "removed"))
            if not check:
                path.unlink()
    return results


def _read(path: Path) -> bytes:
    """A checkout with CRLF line endings is not stale."""
    return path.read_bytes().replace(b"\r\n", b"\n") if path.is_file() else b""
