"""Finds the credentials that a build has left in an image's ENV and history, which every pull downloads."""

import re

from imgkit.engine.client import Engine
from imgkit.engine.image import Image
from imgkit.image import history
from imgkit.util.credential_files import credential_in
from imgkit.util.credentials import RULE
from imgkit.util.findings import Finding
from imgkit.util.text import escaped

# The paths of files that such texts are read like.
_ANY_TEXT, _SETTINGS = "", "config.ini"
# An ARG, or the arguments that a RUN had.
_ARGUMENTS = re.compile(r"(?s)(?:/bin/sh -c #\(nop\) +)?ARG .*|(?:RUN )?\|\d+ (?:\w+=\S* )+")
_CURE = "Give it to its step under `secrets`, or set it when the image runs. If it is meant to ship, `accept` it."


def findings(engine: Engine, image: Image, base: Image | None) -> list[Finding]:
    """A subject is a variable's name, or `history`. A `base` with the image's own ID tells only of the variables.

    Whoever writes a password into ENV knows that it ships, and it is often a default. So that is only a note.
    """
    found, faulty = [], []
    for name, value in image.env.items():
        if (not base or base.env.get(name) != value) and (cause := credential_in(_SETTINGS, f"{name}={value}")):
            is_fault = bool(credential_in(_ANY_TEXT, value))
            found.append(Finding("fault" if is_fault else "note", RULE, escaped(name), f"in ENV {cause}", _CURE))
            faulty += [value] * is_fault
    if base and base.id == image.id:
        return found
    causes = {number: _cause(step, faulty) for number, step in enumerate(engine.instructions(image), 1)}
    inherited = len(engine.instructions(base)) if base and any(causes.values()) else 0
    added = [f"{cause}, in step {number}" for number, cause in causes.items() if cause and number > inherited]
    return found + [Finding("fault", RULE, "history", each, _CURE) for each in added[:1]]


def _cause(instruction: str, reported: list[str]) -> str:
    """Leaves out the values that are `reported` already, and imgkit's own scripts, whose files are in the layers."""
    for value in reported:
        instruction = instruction.replace(value, "")
    if (arguments := _ARGUMENTS.match(instruction)) and (cause := credential_in(_SETTINGS, arguments[0])):
        return cause
    return "" if history.is_of_a_recipe(instruction) else credential_in(_ANY_TEXT, instruction)
