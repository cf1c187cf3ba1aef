"""The recipes that a command's targets and flags stand for."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from imgkit import api
from imgkit.cli import output
from imgkit.cli.options import pairs
from imgkit.util.errors import UsageError


def recipes(
    targets: Sequence[str] | None, every: bool, variables: Sequence[str] | None, base: str | None, project: Path | None
) -> list[api.Recipe]:
    if bool(targets) == every:
        raise UsageError("give either a TARGET or --all", advice="`imgkit list` shows the targets.")
    found = api.load_many(targets or None, variables=pairs("--set", variables), base=base, project=project)
    _tell_what_was_left_out(found)
    return found


def buildable(
    targets: Sequence[str] | None, every: bool, variables: Sequence[str] | None, base: str | None, project: Path | None
) -> list[api.Recipe]:
    """The named targets, or else all but those that have only checks."""
    return [each for each in recipes(targets, every, variables, base, project) if targets or not each.only_checks]


def _tell_what_was_left_out(found: Sequence[api.Recipe]) -> None:
    for line in dict.fromkeys(line for each in found for line in each.left_out):
        output.tell(line)


def recipe(target: str, variables: Sequence[str] | None, base: str | None, project: Path | None) -> api.Recipe:
    found = api.load(target, variables=pairs("--set", variables), base=base, project=project)
    _tell_what_was_left_out([found])
    return found


def is_pattern(target: str) -> bool:
    return any(sign in target for sign in "*?[")


def publishable(
    targets: Sequence[str] | None, every: bool, variables: Sequence[str] | None, base: str | None, project: Path | None
) -> list[api.Recipe]:
    """The named targets, or else all. A rehearsal counts only where it is named, and not by a wildcard."""
    found = buildable(targets, every or not targets, variables, base, project)
    exact = [target for target in targets or () if not is_pattern(target)]
    named = found if exact == targets else recipes(exact, False, None, base, project) if exact else []
    spared = {each.target for each in named}
    return [each for each in found if each.target in spared or not each.is_rehearsal]
