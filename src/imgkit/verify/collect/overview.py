"""Gathers what the rules ask of an image, for `inspect` and for a verification."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from imgkit.facts import stack
from imgkit.facts.overview import Overview
from imgkit.facts.request import CANNOT_RUN, Answer, Request
from imgkit.guest.probe.environment import Environment
from imgkit.guest.probe.read.stack import Installed
from imgkit.guest.probe.read.start import Start
from imgkit.util.errors import CheckError
from imgkit.util.text import some
from imgkit.vendors import Platforms
from imgkit.verify.collect import entrypoint
from imgkit.verify.collect.collector import Collector, Gathered


class UnreadableError(CheckError):
    """Neither the probe nor the image's layers tell what is installed."""


def start_request(collector: Collector, known: Platforms, deep: bool) -> Request[Start]:
    image = collector.image
    volumes = sorted(image.more.get("volumes", ()))
    return entrypoint.request(image.entrypoint + image.cmd, image.workdir, image.user, known, deep, volumes)


def find_environment(collector: Collector, of_start: Request[Start]) -> Answer[Start] | None:
    """Where it is not known, works the environment out from the command's words. Gives the answer that told."""
    if collector.environment is not None:
        return None
    answer = None if entrypoint.is_bare(collector.image) else collector.one(of_start)
    collector.environment = answer.facts.environment if answer and not answer.error else Environment()
    return answer


def examine(
    collector: Collector, known: Platforms, requests: Sequence[Request[Any]], deep: bool = True
) -> tuple[Overview, Gathered]:
    """The overview has nothing of the manifest. With `deep`, the command's imports are followed through packages."""
    of_stack, of_start = stack.request(known), start_request(collector, known, deep)
    start = find_environment(collector, of_start)
    answers = collector.ask([*requests, of_stack, *[of_start] * (not start)])
    start = start or answers[of_start]
    for error in filter(None, (answers[of_stack].error, start.error)):
        raise UnreadableError(f"the image cannot be read: {error}")
    facts, of_shells = answers[of_stack].facts, list[Answer[Any]]()

    def ask(asked: Sequence[Request[Any]]) -> list[Answer[Any]]:
        of_shells.extend(collector.ask(asked).answers)
        return of_shells

    started = entrypoint.parsed(start.facts, ask)
    seen = stack.read(facts, replace(collector.image, size=collector.unpacked_size()), {}, known)
    unread = _unread(answers[of_stack], answers.answers, of_shells)
    return Overview(stack=seen, installed=facts, start=started, recorded=(), known=known, unread=unread), answers


def _unread(of_stack: Answer[Installed], answers: list[Answer[Any]], of_shells: list[Answer[Any]]) -> str:
    if not (reason := next((each.only_read for each in answers if each.only_read), "")):
        return ""
    facts = of_stack.facts
    parts = {
        "the versions that its libraries give when they are called": facts.packages or facts.collectives,
        "whether its command's shell script parses": _any_unrun(of_shells),
        "the facts of a rule that needs a process": _any_unrun(answers),
        f"where Python finds packages, given {some(of_stack.unread)}": of_stack.unread,
    }
    unread = [text for text, holds in parts.items() if holds]
    return f"{reason}, so this is unread: {'; '.join(unread)}" if unread else ""


def _any_unrun(answers: list[Answer[Any]]) -> bool:
    return any(each.error.startswith(CANNOT_RUN) for each in answers)
