"""Which step of a target failed last, and the command that opens a shell before it."""

import contextlib
import json
import shlex
from pathlib import Path

from imgkit.build.build_args import changed
from imgkit.build.options import BuildOptions
from imgkit.engine.dockerfile import Dockerfile, Origin
from imgkit.recipe import lookup
from imgkit.recipe.model import DEFAULT, Recipe
from imgkit.util.errors import UsageError
from imgkit.util.files import log_folder, write_whole

SHELL_ADVICE = "\nTo open a shell before that step: "


def _file(recipe: Recipe) -> Path:
    return log_folder(recipe.target) / "failed.json"


def stops(dockerfile: Dockerfile) -> list[Origin]:
    """All that a shell can be opened before."""
    return [origin for origin in dockerfile.numbers if origin.point]


def record(recipe: Recipe, dockerfile: Dockerfile, failed: Origin) -> None:
    position = stops(dockerfile).index(failed)
    with contextlib.suppress(UsageError, OSError):
        write_whole(_file(recipe), json.dumps([str(recipe.path.resolve()), position, failed.title]))


def forget(recipe: Recipe) -> None:
    with contextlib.suppress(OSError):
        _file(recipe).unlink()


def last(recipe: Recipe, dockerfile: Dockerfile) -> Origin | None:
    """The recipe may have been edited since: it is the nearest step of that title, or else the one in its place."""
    try:
        path, position, title = json.loads(_file(recipe).read_bytes())
    except (OSError, ValueError, TypeError):
        return None
    if path != str(recipe.path.resolve()):
        return None
    steps = stops(dockerfile)
    same = [number for number, step in enumerate(steps) if step.title == title]
    number = min(same, key=lambda each: abs(each - position), default=position)
    return steps[number] if number < len(steps) else None


def shell_command(recipe: Recipe, number: int, options: BuildOptions) -> str:
    """With all that made this build what it was, so that the steps above come from the cache."""
    words = ["imgkit", "shell", _as_target(recipe), "--at", str(number)]
    for name, value in recipe.overrides.items():
        words += ["--set", f"{name}={value}"] if name in recipe.settings.vars else [name, value]
    flags = {
        "--network": options.network,
        "--arch": options.arch,
        "--builder": options.builder,
        "--context": options.context,
    }
    for name, value in changed(recipe, options.build_args).items():
        words += ["--build-arg", f"{name}={value}"]
    return shlex.join([*words, *(word for flag, value in flags.items() if value for word in (flag, value))])


def _as_target(recipe: Recipe) -> str:
    project = recipe.project
    with contextlib.suppress(UsageError):
        is_here = project.here is None or project.here.is_relative_to(project.root)
        if is_here and lookup.find(recipe.name, project)[0].samefile(recipe.path):
            return recipe.target
    return str(recipe.path) + ("" if recipe.variant == DEFAULT else f":{recipe.variant}")
