"""Judges what the image's own command would load: a file that is in place is not yet the code that runs."""

from collections.abc import Sequence

from imgkit.engine.client import Engine
from imgkit.engine.container import ContainerSettings
from imgkit.engine.image import Image
from imgkit.facts.asking import Answer, Request, run
from imgkit.facts.comparison import Comparison
from imgkit.guest.probe.run import launch
from imgkit.guest.probe.run.launch import Loads
from imgkit.guest.probe.run.loaded import Miss
from imgkit.recipe.model import Recipe
from imgkit.verify.gather import gather

HOLDS = -1
NOTHING = Answer(Loads([]))
# What Python does with the file that it found, the cure, and whether it is only a warning.
_CAUSES = {
    "copy": ("loads {}", "Remove that copy, take it off the path, or make the change there", False),
    "package": ("loads the package {} beside it", "Remove that folder, or make the change in it", False),
    "extension": (
        "loads the extension {} beside it",
        "Remove the extension. If a later step compiles it from this file, say `temporary: true`",
        False,
    ),
    "unreadable": ("may not read {}", "Give the file a mode that lets the image's user read it", False),
    "frozen": ("has it {} in its own program", "Start Python with -X frozen_modules=off", False),
    "bytecode": ("runs the old bytecode in {}", "Remove that file in a later step, or compile it again", False),
    "other-level": (
        "would run the old bytecode in {} at another optimisation level",
        "Remove that file in a later step",
        True,
    ),
    "off-path": ("loads the unpatched copy {}", "If that is the one meant, patch before installing it", True),
    "held": ("loads a copy in {}", "Remove that copy, or take it off the path", False),
    "held-elsewhere": ("has its own copy in {}", "Name that interpreter in `python` to hold its packages", True),
}


def request(image: Image, held: Sequence[str], may_run: bool = False) -> Request[Loads]:
    return Request(run(launch.gather, image.entrypoint, image.cmd, list(held), may_run), timeout=300)


def complete(
    engine: Engine, recipe: Recipe, image: Image, asked: Answer[Loads] | None, has_modules: bool
) -> Answer[Loads]:
    """An entrypoint that has to run does so in a container of its own, with no network and no device.

    So does that of an image whose modules the recipe knew nothing of, and for which nothing was `asked`.
    """
    if asked and (asked.error or not asked.facts.must_run):
        return asked
    if not asked and not has_modules:
        return NOTHING
    again = request(image, recipe.settings.hold, may_run=True)
    return gather(engine, image, [again], [recipe.settings.python], ContainerSettings())[again]


def compare(answer: Answer[Loads], entry: int) -> list[Comparison]:
    """For the manifest's entry of that number, or for HOLDS."""
    if answer.error:
        return []
    return [_compare(miss, answer.facts) for miss in answer.facts.misses if miss.entry == entry]


def _compare(miss: Miss, facts: Loads) -> Comparison:
    does, cure, advisory = _CAUSES[miss.how]
    # A command whose path is not known may well put the right copy first.
    advisory = advisory or (facts.is_guess and miss.how in ("copy", "held"))
    expected = f"the held {miss.path}" if miss.entry == HOLDS else miss.path
    observed = f"{facts.python} {does.format(miss.found)}. {cure}."
    return Comparison(f"import {miss.module}", expected, observed, False, advisory)


def doubt(answer: Answer[Loads], has_modules: bool) -> Comparison | None:
    """A warning where it is not known what the command loads."""
    if answer.error:
        observed = f"not known: {answer.error}" if has_modules else ""
    else:
        observed = answer.facts.doubt and f"not known, since {answer.facts.doubt}; asked {answer.facts.python}"
    cure = "A check with `entrypoint: true`, or a `service` check, can show it."
    return Comparison("the command's Python", "known", f"{observed}. {cure}", False, True) if observed else None
