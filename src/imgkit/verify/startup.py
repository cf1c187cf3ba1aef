"""Reads what an image's command needs in order to start. The command does not run."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from imgkit.base.text import brief
from imgkit.facts.asking import Answer, Command, Request, read
from imgkit.guest.probe import finding
from imgkit.guest.probe.read import start
from imgkit.platforms import Platforms

# A vendor's container toolkit puts these in when the container starts.
_BY_TOOLKITS = ["*/nvidia-smi", "*/nvidia-cuda-mps-*"]
Ask = Callable[[Sequence[Request[Any]]], list[Answer[Any]]]


def request(argv: Sequence[str], workdir: str, user: str, known: Platforms) -> Request[start.Start]:
    supplied = [name for each in known.values() for name in each.driver_libraries]
    supplied += [path for each in known.values() for path in each.run.mounts]
    return Request(read(start.gather, argv, workdir, user, supplied + _BY_TOOLKITS))


def tried(facts: start.Start, ask: Ask) -> start.Start:
    """With what each interpreter says of its script or its module."""
    asked = [Request[None](Command(argv), 60, each.env) for each in facts.trials for argv in each.commands]
    answers = iter(ask(asked))
    faults = [[_fault(each, next(answers)) for _ in each.commands] for each in facts.trials]
    trials = (each._replace(fault=own[0] if all(own) else "") for each, own in zip(facts.trials, faults, strict=True))
    return facts._replace(trials=tuple(trials))


def _fault(trial: start.Trial, answer: Answer[None]) -> str:
    """An interpreter that fails in another way has told nothing."""
    if answer.error or not answer.exit:
        return ""
    if trial.kind != "syntax":
        return answer.stderr.rpartition("\n")[2] if answer.exit == finding.FAULT else ""
    found = re.search(r"(?im)(?:(?:line )?\d+: )?(?:syntax error|unexpected).*", answer.stderr)
    return brief(found[0]) if found else ""
