"""What a rule is."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

from imgkit.base.findings import Finding
from imgkit.facts.asking import Request
from imgkit.facts.overview import Overview
from imgkit.platforms import Platforms

F = TypeVar("F")


@dataclass(frozen=True)
class Rule(Generic[F]):
    """`judge` is a pure function of the overview and of the facts that `asks` brings; without that, of None."""

    name: str
    judge: Callable[[Overview, F], Iterable[Finding]]
    asks: Callable[[Platforms], Request[F]] | None = None

    def fault(
        self, subject: str, evidence: str, cure: str, *, files: Iterable[str] = (), packages: Iterable[str] = ()
    ) -> Finding:
        """Something that will break.

        A verification asks whether the recipe relies on what is broken: the paths and package names that are words of
        `subject`, and `files` and `packages`. It takes a fault for the base's if the base gives an equal one.
        """
        return Finding("fault", self.name, subject, evidence, cure, files=tuple(files), packages=tuple(packages))

    def note(
        self, subject: str, evidence: str, cure: str = "", *, files: Iterable[str] = (), packages: Iterable[str] = ()
    ) -> Finding:
        """Something that may."""
        return Finding("note", self.name, subject, evidence, cure, files=tuple(files), packages=tuple(packages))
