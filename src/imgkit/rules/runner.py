"""Runs the rules on an image's facts, and collects the facts that several need only once."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from imgkit.facts.overview import Overview
from imgkit.facts.request import CANNOT_RUN, Answer, Request
from imgkit.rules.rule import Rule
from imgkit.util.errors import CheckError
from imgkit.util.findings import Finding
from imgkit.vendors import Platforms

F = TypeVar("F")


class RuleRunner:
    def __init__(self, rules: Iterable[Rule[Any]], known: Platforms) -> None:
        self.requests: list[Request[Any]] = []
        self._asked = [(rule, self.add(rule.asks(known)) if rule.asks else None) for rule in rules]

    def add(self, request: Request[F]) -> Request[F]:
        """The equal request that is among `requests`, so that what several rules need is gathered once."""
        if request not in self.requests:
            self.requests.append(request)
        return self.requests[self.requests.index(request)]

    def findings(self, image: Overview, answer_to: Callable[[Request[Any]], Answer[Any]]) -> list[Finding]:
        """Raises CheckError if a rule lacks its facts, unless they need a process and the image was only read."""
        found: list[Finding] = []
        for rule, request in self._asked:
            answer = answer_to(request) if request else Answer[None]()
            if not answer.error:
                found += rule.judge(image, answer.facts)
            elif not (image.unread and answer.error.startswith(CANNOT_RUN)):
                raise CheckError(f"the image cannot be read for the rule {rule.name}: {answer.error}")
        return found
