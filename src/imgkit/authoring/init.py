"""Starts a recipe: an empty one, or one around a Dockerfile or an image that exists."""

import contextlib
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import jinja2

from imgkit import vendors
from imgkit.authoring import first_checks
from imgkit.authoring.stray_files import strays
from imgkit.config import values
from imgkit.config.decoding import Context, decode_value
from imgkit.config.project import Project
from imgkit.config.yaml_nodes import Node
from imgkit.facts.stack import Stack
from imgkit.recipe import load, lookup
from imgkit.recipe.model import Recipe
from imgkit.registry.reference import ImageName
from imgkit.util.errors import Place, UsageError
from imgkit.util.files import TEMPLATES, write_whole
from imgkit.util.progress import Progress

# A Dockerfile in such a folder is for the project around it.
_SIDE_FOLDERS = ("docker", "dockerfiles", "devops", "build", "deploy", "ci", "container", "containers", "packaging")


@dataclass(frozen=True, kw_only=True)
class Start:
    """What a new recipe starts from. `build_context`, `target` and `build_args` go with `dockerfile`."""

    extends: str | None = None
    base: str | None = None
    platform: str | None = None
    image: str | None = None
    dockerfile: Path | None = None
    build_context: Path | None = None
    target: str | None = None
    build_args: Mapping[str, str] = field(default_factory=dict)
    build: bool = True
    network: str | None = None


def scaffold(project: Project, name: str, start: Start, stack_of: Callable[[str], Stack], progress: Progress) -> Path:
    _refuse_bad_options(project, name, start)
    folder = project.shown(project.recipes) / name
    if existing := lookup.recipe_in(folder):
        raise UsageError(f"{existing} exists already", advice="Choose another name.")
    path = folder / "recipe.yaml"
    if not (start.dockerfile or start.image):
        extends = start.extends
        if extends and ("/" in extends or Path(extends).is_file()):
            extends = os.path.relpath(extends, folder)
        _write(path, "recipe.yaml.j2", name=name, extends=extends, base=start.base, platform=start.platform)
        return path
    made = [each for each in (folder, folder.parent) if not each.exists()]
    try:
        _adopt(project, path, start, stack_of, progress)
    except BaseException as error:
        if isinstance(error, UsageError) and error.place and Path(error.place.file).resolve() == path.resolve():
            error.place = None
        with contextlib.suppress(OSError):
            path.unlink(missing_ok=True)
            for each in made:
                each.rmdir()
        raise
    return path


def _refuse_bad_options(project: Project, name: str, start: Start) -> None:
    decode_value(values.Slug, Node(name, Place("NAME")), Context(), "the name")
    if sum(map(bool, (start.dockerfile, start.image, start.extends or start.base))) > 1:
        raise UsageError("--dockerfile and --image go neither with each other, nor with --extends or --base")
    if not start.dockerfile and (start.build_context or start.target or start.build_args or not start.build):
        raise UsageError("--build-context, --target, --build-arg and --no-build go with --dockerfile")
    for flag, image in (("--base", start.base), ("--image", start.image)):
        if image:
            decode_value(ImageName, Node(image, Place(flag)), Context(), "the base")
    if start.platform:
        vendors.find(start.platform, project, [], Place("--platform"))
    if start.extends:
        load.load_many([start.extends], project)


def _adopt(project: Project, path: Path, start: Start, stack_of: Callable[[str], Stack], progress: Progress) -> None:
    """The recipe is written as often as more is known of its image."""
    known: dict[str, object] = {"start": start, "platform": start.platform, "secrets": {}, "checks": [], "faults": []}

    def written(**more: object) -> Recipe:
        known.update(more)
        _write(path, "adopted.yaml.j2", **known)
        return load.load(str(path), project)

    recipe = written(**_paths(project, path.parent, start.dockerfile, start.build_context) if start.dockerfile else {})
    if recipe.own:
        recipe = written(secrets=recipe.own.secrets)
    # Now, since the build may take hours, and mending one of these starts it again.
    for _, place, message in strays(recipe):
        progress.note(f"{place}: {message}")
    if not start.build:
        return
    from imgkit.authoring import trial

    engine, image = trial.image_of(recipe, start.image, start.network, progress)
    stack = stack_of(image.id)
    proposals: Sequence[first_checks.Proposal] = list(first_checks.propose(image, stack))
    recipe = written(platform=start.platform or stack.platform, checks=proposals)
    proposals, faults = trial.tried(engine, image, recipe, proposals, progress)
    written(checks=proposals, faults=faults)


def _paths(project: Project, folder: Path, dockerfile: Path, context: Path | None) -> dict[str, str]:
    if not dockerfile.is_file():
        raise UsageError(f"there is no file at {dockerfile}", place=Place("--dockerfile"))
    file = dockerfile.absolute().parent.resolve() / dockerfile.name
    top = context.resolve() if context else None
    for flag, path in (("--dockerfile", file), ("--build-context", top)):
        if path and not path.is_relative_to(project.root):
            advice = "Run this in a folder that holds it, or name such a folder with --project."
            raise UsageError(f"{path} is outside the project {project.root}", place=Place(flag), advice=advice)
    here = folder.resolve()
    return {"path": os.path.relpath(file, here), "context": os.path.relpath(top or _context(project, file), here)}


def _context(project: Project, file: Path) -> Path:
    """Of the Dockerfile's folder and those above it, the one that has most of what it copies."""
    from imgkit.recipe.dockerfile import parser
    from imgkit.recipe.dockerfile.stages import sources_in

    statements = [each for block in parser.read(file, str(project.shown(file))).blocks for each in block.statements]
    named = {source.path for source in sources_in(statements)} - {".", "*"}

    def fitness(folder: Path) -> tuple[int, bool, bool]:
        found = sum(any(folder.glob(path)) for path in named)
        return found, (folder / ".dockerignore").is_file(), folder.name.lower().strip("._") not in _SIDE_FOLDERS

    return max((folder for folder in file.parents if folder.is_relative_to(project.root)), key=fitness)


def _write(file: Path, template: str, /, **given: object) -> None:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES), trim_blocks=True, keep_trailing_newline=True
    )
    environment.filters["scalar"] = first_checks.scalar
    write_whole(file, environment.get_template(template).render(given))
