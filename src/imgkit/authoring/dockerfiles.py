"""The Dockerfiles and tools under images/: writes them, and tells which are stale."""

import codecs
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from imgkit.config import context_snapshot, dockerignore
from imgkit.config.project import GENERATED, Project, is_generated
from imgkit.dockerfile import renderer
from imgkit.dockerfile import tools as packing
from imgkit.engine.dockerfile import Dockerfile
from imgkit.lock import lockfile
from imgkit.recipe.model import Recipe
from imgkit.util.errors import UsageError
from imgkit.util.files import write_whole


@dataclass(frozen=True)
class Rendered:
    target: str
    path: Path
    state: Literal["current", "written", "removed", "stale", "missing", "orphaned"]


class _File(NamedTuple):
    project: Project
    target: str
    path: Path
    content: bytes


def render(recipe: Recipe) -> str:
    """The portable Dockerfile, with the lock file's pins."""
    return _dockerfile(recipe).text


def tools(recipe: Recipe | None = None) -> list[packing.Tool]:
    """The source of the tools that Dockerfiles carry packed, or of those that this recipe's does."""
    return packing.listing(_dockerfile(recipe).tools if recipe else packing.everything())


def write_dockerfiles(recipes: Sequence[Recipe], *, check: bool = False, prune: bool = False) -> list[Rendered]:
    """Writes images/, or with `check` only compares it. `prune` removes generated files that no recipe gives any more.

    Targets share the tools' files, so those have no `target`, and are listed only if they were not current.
    """
    files = {file.path: file for recipe in recipes for file in _files_of(recipe)}
    old = {path: _read(path) for path in files}
    for file in files.values():
        if file.target and old[file.path] and not check and not is_generated(old[file.path]):
            cause = f"{file.project.shown(file.path)} was not written by imgkit"
            raise UsageError(cause, advice="Move it away, or use --stdout.")
    results = []
    for project, target, path, content in files.values():
        if old[path] == content:
            results += [Rendered(target, project.shown(path), "current")] if target else []
        elif check:
            results.append(Rendered(target, project.shown(path), "stale" if old[path] else "missing"))
        else:
            write_whole(path, content)
            results.append(Rendered(target, project.shown(path), "written"))
    for project in dict.fromkeys(recipe.project for recipe in recipes if prune):
        dockerfiles = (path for path in project.images.glob("*/Dockerfile*") if path not in files)
        unused_tools = (path for path in project.images.glob(f"{packing.PLAIN_FOLDER}/*.py") if path not in files)
        for path in sorted([*(path for path in dockerfiles if is_generated(_read(path))), *unused_tools]):
            results.append(Rendered("", project.shown(path), "orphaned" if check else "removed"))
            if not check:
                path.unlink()
    return results


def _dockerfile(recipe: Recipe) -> Dockerfile:
    if context := recipe.build_context:
        context_snapshot.listed(context)  # refuses a source that is missing
    return renderer.render(recipe, lockfile.pins(recipe))


def _files_of(recipe: Recipe) -> Iterator[_File]:
    project, dockerfile = recipe.project, _dockerfile(recipe)
    path = project.root / recipe.committed_as
    yield _File(project, recipe.target, path, dockerfile.text.encode())
    if (context := recipe.build_context) and context.has_own_ignore_file:
        # Docker looks for a Dockerfile's own ignore file beside it, so the rendered one needs a copy.
        head = f"{GENERATED}from {context.ignore_file.name}.\n".encode()
        rules = _read(context.ignore_file).removeprefix(codecs.BOM_UTF8)
        yield _File(project, recipe.target, path.with_name(path.name + dockerignore.NAME), head + rules)
    for module in sorted(dockerfile.tools):
        name = f"{module.rpartition('/')[2]}.py"
        yield _File(project, "", project.images / packing.PLAIN_FOLDER / name, packing.packed(module))


def _read(path: Path) -> bytes:
    """A checkout with CRLF line endings is not stale."""
    return path.read_bytes().replace(b"\r\n", b"\n") if path.is_file() else b""
