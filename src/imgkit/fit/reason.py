"""Why an image will not run on a host, why that cannot be told, or what else its user should know."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Verdict = Literal["fits", "will-not-run", "unknown"]
# The kind of a reason that says what imgkit cannot tell.
UNREAD = "unread"


@dataclass(frozen=True)
class Reason:
    """One whose verdict is `fits` is a note. `subject` is a file or a variable, and `package` what brought the file."""

    verdict: Verdict
    kind: str
    subject: str
    evidence: str
    cure: str = ""
    package: str = ""

    @property
    def title(self) -> str:
        return f"{self.subject} ({self.package})" if self.package and self.package != self.subject else self.subject

    @property
    def text(self) -> str:
        return f"{self.evidence}. {self.cure}".strip()


def verdict_of(reasons: Iterable[Reason]) -> Verdict:
    found = {each.verdict for each in reasons}
    return "will-not-run" if "will-not-run" in found else "unknown" if "unknown" in found else "fits"


def unless(holds: bool | None) -> Verdict:
    """The verdict on a condition, of which None cannot be told."""
    return "unknown" if holds is None else "fits" if holds else "will-not-run"
