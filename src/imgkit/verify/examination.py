"""Gathers what the rules ask of an image, for `inspect` and for a verification."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from imgkit.base.errors import CheckError
from imgkit.facts import stack
from imgkit.facts.asking import Request, read
from imgkit.facts.overview import Overview
from imgkit.guest.probe.read import stack as installed
from imgkit.guest.probe.read.start import Start
from imgkit.platforms import Platforms
from imgkit.verify import bare, startup
from imgkit.verify.gather import Gathered
from imgkit.verify.reading import Reading


class UnreadableError(CheckError):
    """The image's Python cannot run the probe."""


def examine(reading: Reading, known: Platforms, requests: Sequence[Request[Any]]) -> tuple[Overview, Gathered]:
    """The overview has nothing of the manifest."""
    image = reading.image
    argv = image.entrypoint + image.cmd
    of_stack, of_start = stack.request(known), startup.request(argv, image.workdir, image.user, known)
    answers = reading.ask([*requests, of_stack, *[of_start] * bool(argv)])
    if error := answers[of_stack].error:
        raise UnreadableError(f"the image cannot be read: {error}")
    facts, start = answers[of_stack].facts, Start()
    if argv:
        answer = reading.ask_engine([of_start])[of_start] if answers[of_start].error else answers[of_start]
        start = startup.tried(answer.facts, lambda asked: reading.ask(asked).answers)
    errors = (each.error for each in answers.answers if each.error.startswith(bare.CANNOT_RUN))
    seen = stack.read(facts, image, {}, known)
    overview = Overview(stack=seen, installed=facts, start=start, recorded=(), known=known, unread=next(errors, ""))
    return overview, answers


def examine_copy(reading: Reading, overview: Overview, requests: Sequence[Request[Any]]) -> tuple[Overview, Gathered]:
    """The same for an image without Python, from a copy of its files. That is slow, and no process can be asked."""
    asked = stack.request(overview.known)
    of_stack = replace(asked, question=read(installed.gather, *getattr(asked.question, "args", ())))
    answers = reading.ask_engine([*requests, of_stack], copy=True)
    facts = answers[of_stack].facts
    return replace(overview, stack=stack.read(facts, reading.image, {}, overview.known), installed=facts), answers
