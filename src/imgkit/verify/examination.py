"""Gathers what the rules ask of an image, for `inspect` and for a verification."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from imgkit.base.errors import CheckError
from imgkit.base.text import some
from imgkit.facts import stack
from imgkit.facts.asking import CANNOT_RUN, Answer, Request
from imgkit.facts.overview import Overview
from imgkit.guest.probe.read.stack import Installed
from imgkit.guest.probe.read.start import Start
from imgkit.platforms import Platforms
from imgkit.verify import startup
from imgkit.verify.gather import Gathered
from imgkit.verify.reading import AnyReading


class UnreadableError(CheckError):
    """The image's Python cannot run the probe."""


def examine(
    reading: AnyReading, known: Platforms, requests: Sequence[Request[Any]], start: bool = True
) -> tuple[Overview, Gathered]:
    """The overview has nothing of the manifest. Without `start`, the image's command is left out too."""
    image = reading.image
    argv = image.entrypoint + image.cmd if start else []
    of_stack, of_start = stack.request(known), startup.request(argv, image.workdir, image.user, known)
    own: list[Request[Any]] = [of_stack, *[of_start] * bool(argv)]
    answers = reading.ask([*requests, *own])
    for error in filter(None, (answers[each].error for each in own)):
        raise UnreadableError(f"the image cannot be read: {error}")
    facts, trials = answers[of_stack].facts, list[Answer[Any]]()

    def ask(asked: Sequence[Request[Any]]) -> list[Answer[Any]]:
        trials.extend(reading.ask(asked).answers)
        return trials

    started = startup.tried(answers[of_start].facts, ask) if argv else Start()
    seen = stack.read(facts, replace(image, size=reading.unpacked_size()), {}, known)
    unread = _unread(answers[of_stack], answers.answers, trials)
    return Overview(stack=seen, installed=facts, start=started, recorded=(), known=known, unread=unread), answers


def _unread(of_stack: Answer[Installed], answers: list[Answer[Any]], trials: list[Answer[Any]]) -> str:
    if not of_stack.only_read:
        return ""
    facts = of_stack.facts
    parts = {
        "the versions that its libraries give when they are called": facts.packages or facts.collectives,
        "whether its command's script compiles and finds its modules": _any_unrun(trials),
        "the facts of a rule that needs a process": _any_unrun(answers),
        f"where Python finds packages, given {some(of_stack.unread)}": of_stack.unread,
    }
    unread = [text for text, holds in parts.items() if holds]
    return f"{of_stack.only_read}, so this is unread: {'; '.join(unread)}" if unread else ""


def _any_unrun(answers: list[Answer[Any]]) -> bool:
    return any(each.error.startswith(CANNOT_RUN) for each in answers)
