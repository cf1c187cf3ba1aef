"""Checks that the image's command loads the patched modules, and not another copy or stale bytecode."""

from collections.abc import Sequence

from imgkit.facts.comparison import Comparison
from imgkit.facts.request import Answer, Request, run
from imgkit.facts.trial import TrialRun
from imgkit.guest.probe.run import launch
from imgkit.guest.probe.run.launch import Loads
from imgkit.guest.probe.run.loaded import Miss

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


def request(tried: TrialRun, held: Sequence[str]) -> Request[Loads]:
    """Asks the Python that the trial saw the command come to."""
    trial, program = tried.trial, tried.program
    has_ended_well = trial.finished or (tried.is_bare and not tried.is_other)
    doubt = "" if (program and not tried.is_other) or has_ended_well else trial.text.rstrip(".")
    if program and tried.is_other:
        program = program._replace(argv=("sh",), executable="sh")
    return Request(run(launch.gather, program, doubt, list(held)), timeout=300, as_built=True)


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
    cure = "Give the trial what it needs to get that far."
    return Comparison("the command's Python", "known", f"{observed}. {cure}", False, True) if observed else None
