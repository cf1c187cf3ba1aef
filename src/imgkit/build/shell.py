"""A shell in the image as it is before one step."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from imgkit.base.errors import UsageError
from imgkit.base.progress import Progress
from imgkit.build import failure, partial, site
from imgkit.build.arguments import refuse_bad_arguments
from imgkit.build.options import BuildOptions
from imgkit.build.running import docker_run
from imgkit.engine.client import Engine
from imgkit.lock import lockfile
from imgkit.recipe.model import FINAL, Point, Recipe
from imgkit.render.renderer import render
from imgkit.steps import Step

_START = "if command -v bash > /dev/null; then exec bash; fi; exec sh"


@dataclass(frozen=True)
class Shell:
    """`argv` is the docker command. `step` is the title of the step that comes next; None after the last one."""

    argv: list[str]
    image: str
    step: str | None
    place: str | None


@contextlib.contextmanager
def opened(
    recipe: Recipe, at: str | None, options: BuildOptions, terminal: bool, progress: Progress
) -> Iterator[Shell]:
    """The container has what the step would: its user, folder, build arguments and network, but no secret or cache."""
    refuse_bad_arguments([recipe], options.build_args)
    step = _find(recipe, at) if at else failure.last(recipe)
    point = recipe.before(step) if step else Point(FINAL, len(recipe.stages[-1].steps))
    context, settings = options.context or recipe.settings.context, site.load()
    engine = Engine(context)
    variables = recipe.arguments(options.build_args)
    if step is None or step.action.downloads:
        variables |= settings.variables
    flags = {
        "--network": options.network or settings.network,
        "--platform": options.arch and f"linux/{options.arch}",
        "--user": step and step.user,
        "--workdir": step and step.workdir,
    }
    argv = docker_run(context, terminal)
    argv += [word for flag, value in flags.items() if value for word in (flag, value)]
    argv += [word for pair in (settings.proxies | variables).items() for word in ("--env", "=".join(pair))]
    with partial.built(engine, recipe, lockfile.pins(recipe), options, point, progress) as image:
        argv += ["--no-healthcheck", "--entrypoint", "/bin/sh", image.id, "-c", _START]
        yield Shell(argv, image.id, step.title if step else None, str(step.place) if step else None)


def _find(recipe: Recipe, wanted: str) -> Step:
    """By its number in a build's progress, its title or its patch's name, or by a piece of one title."""
    numbers, steps = render(recipe).numbers, recipe.steps
    numbered = [(number, steps[origin.step]) for origin, number in numbers.items() if origin.step is not None]
    if wanted.isdigit():
        found = [(number, step) for number, step in numbered if str(number) == wanted]
    else:
        found = [(number, step) for number, step in numbered if wanted in (step.title, step.patch and step.patch.name)]
        found = found or [(number, step) for number, step in numbered if wanted in step.title]
    if len(found) != 1:
        cause = f"{recipe.target} has {'several steps' if found else 'no step'} '{wanted}'"
        raise UsageError(cause, advice=_listed(found or numbered))
    return found[0][1]


def _listed(steps: Sequence[tuple[int, Step]]) -> str:
    lines = [f"  {number}  {step.title}" for number, step in steps]
    return "\n".join(["--at takes a number or a title:", *lines]) if lines else "It has no steps."
