"""Finds the credentials that a build has left in an image's ENV and history, which every pull downloads."""

import re

from imgkit.engine.client import Engine
from imgkit.engine.image import Image
from imgkit.image import history
from imgkit.util.credential_files import credential_in
from imgkit.util.credentials import RULE
from imgkit.util.findings import Finding
from imgkit.util.text import escaped

# What a file of settings may hold, a variable may too.
_LIKE_SETTINGS = "config.ini"
# An ENV, an ARG, or the arguments that a RUN had.
_SETTINGS = re.compile(r"(?s)(?:/bin/sh -c #\(nop\) +)?(?:ENV|ARG) .*|(?:RUN )?\|\d+ (?:\w+=\S* )+")
_CURE = "Give it to its step under `secrets`, or set it when the image runs. If it is meant to ship, `accept` it."


def findings(engine: Engine, image: Image, base: Image | None) -> list[Finding]:
    """A subject is a variable's name, or `history`. A `base` with the image's own ID tells only of the variables."""
    own = {name: value for name, value in image.env.items() if not base or base.env.get(name) != value}
    causes = {name: credential_in(_LIKE_SETTINGS, f"{name}={value}") for name, value in own.items()}
    found = [Finding("fault", RULE, escaped(name), f"in ENV {cause}", _CURE) for name, cause in causes.items() if cause]
    if base and base.id == image.id:
        return found
    told = [own[name] for name, cause in causes.items() if cause]
    steps = {number: _cause(step, told) for number, step in enumerate(engine.instructions(image), 1)}
    inherited = len(engine.instructions(base)) if base and any(steps.values()) else 0
    added = [f"{cause}, in step {number}" for number, cause in steps.items() if cause and number > inherited]
    return found + [Finding("fault", RULE, "history", each, _CURE) for each in added[:1]]


def _cause(instruction: str, told: list[str]) -> str:
    """Leaves out the values that are `told` of already, and imgkit's own scripts, whose files are in the layers."""
    for value in told:
        instruction = instruction.replace(value, "")
    if (settings := _SETTINGS.match(instruction)) and (cause := credential_in(_LIKE_SETTINGS, settings[0])):
        return cause
    return "" if history.is_of_a_recipe(instruction) else credential_in("", instruction)
