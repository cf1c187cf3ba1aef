"""One problem with an image, a recipe or a host, as `inspect`, `verify`, `fit`, `lint` and `doctor` report it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

Severity = Literal["fault", "note", "ok"]
VerifyVerdict = Literal["failed", "warning", "accepted", "note"]
FitVerdict = Literal["fits", "will-not-run", "unknown"]
_STATUS = {"fault": "failed", "note": "warning", "ok": "ok"}
_BEFORE_WHY = {
    "failed": "This fails the image, since ",
    "warning": "This is only a warning, since ",
    "accepted": "Accepted: ",
}


@dataclass(frozen=True)
class Finding:
    """A fault will break something, and a note may. Reports store findings: add fields, never change them."""

    severity: Severity
    kind: str  # the rule that found it
    subject: str
    evidence: str
    cure: str = ""
    place: str = ""  # a recipe's file and line
    exit_code: int = 0
    files: tuple[str, ...] = ()  # the paths that are broken
    packages: tuple[str, ...] = ()  # the names of the Python or system packages that are broken
    imports: tuple[str, ...] = ()  # if all of these modules import, the finding is wrong
    minor: bool = False  # a note that needs no action
    verdict: VerifyVerdict | FitVerdict | None = None
    why: str = ""  # the reason for a verification's verdict
    package: str = ""  # the name and version of the package that installed the subject

    def __post_init__(self) -> None:
        if self.severity not in _STATUS:
            raise ValueError(f"a finding is a fault or a note, and not '{self.severity}'")
        object.__setattr__(self, "exit_code", self.exit_code or int(self.severity == "fault"))

    @property
    def title(self) -> str:
        return f"{self.subject} ({self.package})" if self.package and self.package != self.subject else self.subject

    @property
    def text(self) -> str:
        why = f"{_BEFORE_WHY.get(self.verdict or '', '')}{self.why.rstrip('.')}." if self.why else ""
        return " ".join(filter(None, (f"{self.evidence}.", self.cure, why)))

    def as_note(self, **changes: Any) -> "Finding":
        return replace(self, severity="note", exit_code=0, **changes)

    def redacted(self, redact: Callable[[str], str]) -> "Finding":
        subject, evidence, cure, why = map(redact, (self.subject, self.evidence, self.cure, self.why))
        files = tuple(map(redact, self.files))
        return replace(self, subject=subject, evidence=evidence, cure=cure, why=why, files=files)

    # The names that the manual gives for `lint` and `doctor`.

    @property
    def rule(self) -> str:
        return self.kind

    @property
    def message(self) -> str:
        return self.evidence

    @property
    def status(self) -> str:
        return _STATUS[self.severity]

    detail = message
