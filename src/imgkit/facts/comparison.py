"""An expectation beside what was seen."""

from dataclasses import dataclass

from imgkit.util import versions


@dataclass(frozen=True)
class Comparison:
    """One expectation beside what was seen. With `advisory`, a miss is a warning and fails nothing."""

    subject: str
    expected: str
    observed: str
    ok: bool
    advisory: bool = False

    @property
    def text(self) -> str:
        return f"{self.subject}: expected {self.expected}, observed {self.observed}"


def compare_version(subject: str, version: str, specifier: str | None, order: str = "pep440") -> Comparison:
    try:
        ok = not specifier or versions.satisfies(version, specifier, order)
    except ValueError as error:
        return Comparison(subject, specifier or "", str(error), False)
    return Comparison(subject, specifier or "any version", version, ok)
