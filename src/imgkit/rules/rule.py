"""What a rule is."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from imgkit.facts.overview import Overview
from imgkit.facts.request import Request
from imgkit.util.findings import Finding
from imgkit.vendors import Platforms

F = TypeVar("F")


@dataclass(frozen=True)
class Rule(Generic[F]):
    """`judge` is a pure function of the overview and of the facts that `asks` brings; without that, of None."""

    name: str
    judge: Callable[[Overview, F], Iterable[Finding]]
    asks: Callable[[Platforms], Request[F]] | None = None

    def fault(
        self,
        subject: str,
        evidence: str,
        cure: str,
        *,
        files: Iterable[str] = (),
        packages: Iterable[str] = (),
        imports: Iterable[str] = (),
    ) -> Finding:
        """Something that will break.

        A verification asks whether the recipe relies on what is broken: the paths and package names that are words of
        `subject`, and `files` and `packages`. It takes a fault for the base's if the base gives an equal one, and for
        no fault if all the modules in `imports` can be imported.
        """
        found = Finding("fault", self.name, subject, evidence, cure, files=tuple(files), packages=tuple(packages))
        return replace(found, imports=tuple(filter(None, imports)))

    def note(
        self,
        subject: str,
        evidence: str,
        cure: str = "",
        *,
        files: Iterable[str] = (),
        packages: Iterable[str] = (),
        imports: Iterable[str] = (),
        minor: bool = False,
    ) -> Finding:
        """Something that may. A `minor` one needs no action, and is not shown by default."""
        fault = self.fault(subject, evidence, cure, files=files, packages=packages, imports=imports)
        return fault.as_note(minor=minor)
