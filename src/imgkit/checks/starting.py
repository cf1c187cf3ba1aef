"""How much of an image's own command its checks run."""

import re
from collections.abc import Sequence
from typing import Literal

from imgkit.checks.check import Check

Started = Literal["command", "entrypoint", "nothing"]
_PROMPT = re.compile(r"(\S*/)?((ba|da|a|z)?sh|python[\d.]*)")


def started(checks: Sequence[Check], entrypoint: Sequence[str], cmd: Sequence[str]) -> Started | None:
    """None for an image with no command."""
    if not (entrypoint or cmd):
        return None
    if any(check.test.starts_image for check in checks):
        return "command"
    return (
        "entrypoint"
        if entrypoint and any(check.entrypoint or check.test.runs_entrypoint for check in checks)
        else "nothing"
    )


def is_untried(how_far: Started | None, entrypoint: Sequence[str], cmd: Sequence[str]) -> bool:
    """A shell or an interpreter with nothing to run, which most bases have for their command, needs no trial."""
    left = {"nothing": [*entrypoint, *cmd], "entrypoint": cmd or entrypoint}.get(how_far or "")
    return bool(left) and not _PROMPT.fullmatch(" ".join(left or ()))
