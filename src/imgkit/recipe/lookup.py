"""Finds recipe files: in a project's recipes/, among the built-in ones, or by path."""

import os
from pathlib import Path

from imgkit.config.project import Project
from imgkit.util.errors import Place, UsageError, suggest
from imgkit.util.files import BUILTIN_RECIPES

_FILE_NAMES = ("recipe.yaml", "recipe.yml")


def recipe_in(folder: Path) -> Path | None:
    found = [folder / name for name in _FILE_NAMES if os.path.isfile(folder / name)]
    if len(found) > 1:
        raise UsageError(f"{folder} holds both recipe.yaml and recipe.yml", advice="Remove one.")
    return found[0] if found else None


def recipes_in(catalogue: Path) -> dict[str, Path]:
    folders = sorted(catalogue.iterdir()) if catalogue.is_dir() else []
    return {folder.name: file for folder in folders if (file := recipe_in(folder))}


def everything(project: Project) -> dict[str, Path]:
    """Every recipe that a name reaches. A local one hides a built-in one of the same name."""
    return dict(sorted((recipes_in(BUILTIN_RECIPES) | recipes_in(project.shown(project.recipes))).items()))


def own(project: Project) -> dict[str, Path]:
    """What `--all` means: the local recipes, or the built-in ones where there are none."""
    return recipes_in(project.shown(project.recipes)) or recipes_in(BUILTIN_RECIPES)


def find(
    target: str, project: Project, *, extended_by: Path | None = None, place: Place | None = None
) -> tuple[Path, str | None]:
    """The file and the variant, if any, that `target` names."""
    start = extended_by.parent if extended_by else Path()
    name, colon, variant = target.rpartition(":")
    if not colon or "/" in variant or os.path.exists(start / target):
        name, variant = target, ""
    folders = [start / name]
    if "/" not in name and name not in ("", ".", ".."):
        siblings = [start.resolve().parent / name] if extended_by else []
        folders = [*siblings, project.shown(project.recipes) / name, BUILTIN_RECIPES / name, *folders]
    itself = None
    for folder in folders if name else ():
        if file := folder if os.path.isfile(folder) else recipe_in(folder):
            # A local recipe may extend the built-in one that it hides.
            if not (extended_by and file.samefile(extended_by)):
                return file, variant or None
            itself = file
    if itself:
        return itself, variant or None
    if "/" in name or name.endswith((".yaml", ".yml")) or name == ".":
        raise UsageError(f"there is no recipe at {start / name}", place=place)
    raise UsageError(f"no recipe is named '{name}'", place=place, advice=suggest(name, everything(project)))
