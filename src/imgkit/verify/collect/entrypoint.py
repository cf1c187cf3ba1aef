"""Reads what an image's command needs in order to start, and in which environment. The command does not run."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from imgkit.engine.image import Image
from imgkit.facts.request import Answer, Command, Request, read
from imgkit.guest.probe.programs import Program
from imgkit.guest.probe.read import start
from imgkit.util.text import brief
from imgkit.vendors import Platforms

# A vendor's container toolkit puts these in when the container starts.
_BY_TOOLKITS = ["*/nvidia-smi", "*/nvidia-cuda-mps-*", "*/rocm-smi", "*/amd-smi", "*/npu-smi"]
Ask = Callable[[Sequence[Request[Any]]], list[Answer[Any]]]


def is_bare(image: Image) -> bool:
    """Whether it has no command, or a shell or a Python of the PATH with nothing to run."""
    argv = (*image.entrypoint, *image.cmd)
    return not argv or (Program(argv).is_prompt and (Program(argv).is_shell or "/" not in argv[0]))


def request(
    argv: Sequence[str], workdir: str, user: str, known: Platforms, deep: bool = True, volumes: Sequence[str] = ()
) -> Request[start.Start]:
    supplied = [name for each in known.values() for name in each.driver_libraries]
    supplied += [path for each in known.values() for path in each.run.mounts]
    question = read(start.gather, argv, workdir, user, supplied + _BY_TOOLKITS, deep, volumes)
    return Request(question, timeout=300, as_built=True)


def parsed(facts: start.Start, ask: Ask) -> start.Start:
    """With what each shell says of its script."""
    answers = iter(ask([Request[None](Command(argv), 60) for each in facts.scripts for argv in each.commands]))
    faults = [[_fault(next(answers)) for _ in each.commands] for each in facts.scripts]
    scripts = (each._replace(fault=own[0] if all(own) else "") for each, own in zip(facts.scripts, faults, strict=True))
    return facts._replace(scripts=tuple(scripts))


def _fault(answer: Answer[None]) -> str:
    """A shell that fails in another way has told nothing."""
    found = re.search(r"(?im)(?:(?:line )?\d+: )?(?:syntax error|unexpected).*", answer.stderr)
    return brief(found[0]) if found and answer.exit and not answer.error else ""
