"""A shell in the image as it is before one step."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from imgkit.build import failed_step, partial, site
from imgkit.build.build_args import changed, refuse_bad_arguments
from imgkit.build.docker_run import docker_run
from imgkit.build.options import BuildOptions
from imgkit.dockerfile.renderer import render
from imgkit.engine.client import Engine
from imgkit.engine.dockerfile import Dockerfile, Origin
from imgkit.lock import lockfile
from imgkit.recipe.model import Point, Recipe
from imgkit.util.errors import UsageError
from imgkit.util.progress import Progress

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
    context, settings = options.context or recipe.settings.context, site.load()
    engine = Engine(context)
    # The numbers are those of a build for this CPU.
    dockerfile = render(recipe.on((options.arch or engine.arch, engine.arch), changed(recipe, options.build_args)))
    origin = _find(recipe, dockerfile, at) if at else failed_step.last(recipe, dockerfile)
    final = recipe.stages[-1]
    point = Point(*origin.point) if origin and origin.point else Point(final.name, len(final.steps))
    step = recipe.step_at(point)
    variables = recipe.arguments(options.build_args) if step or not origin else {}
    if not origin or (step and step.action.downloads):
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
        yield Shell(argv, image.id, origin.title if origin else None, str(origin.place) if origin else None)


def _find(recipe: Recipe, dockerfile: Dockerfile, wanted: str) -> Origin:
    """By its number in a build's progress, its title or its patch's name, or by a piece of one title."""
    numbers = dockerfile.numbers
    numbered = [(numbers[origin], origin) for origin in failed_step.stops(dockerfile)]
    patched = [recipe.before(step) for step in recipe.steps if step.patch and step.patch.name == wanted]
    if wanted.isdigit():
        found = [(number, each) for number, each in numbered if str(number) == wanted]
    else:
        found = [(number, each) for number, each in numbered if each.title == wanted or each.point in patched]
        found = found or [(number, each) for number, each in numbered if wanted in each.title]
    if len(found) != 1:
        cause = f"{recipe.target} has {'several steps' if found else 'no step'} '{wanted}'"
        raise UsageError(cause, advice=_listed(found or numbered))
    return found[0][1]


def _listed(steps: Sequence[tuple[int, Origin]]) -> str:
    lines = [f"  {number}  {step.title}" for number, step in steps]
    return "\n".join(["--at takes a number or a title:", *lines]) if lines else "It has no steps."
