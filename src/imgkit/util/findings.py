"""What `inspect`, `lint` and `doctor` find."""

from dataclasses import dataclass, field
from typing import Literal

Severity = Literal["fault", "note", "ok"]
_STATUS = {"fault": "failed", "note": "warning", "ok": "ok"}


@dataclass(frozen=True)
class Finding:
    """Only what will break is a fault. `kind` is the rule, and `place` the line of a recipe, where there is one.

    `files` and `packages` are what is broken, by path and by distribution or system package.
    If it is right, one of `imports` fails, so importing them all disproves it. A `minor` note asks nothing of anyone.
    The last four fields are the names under which `lint` and `doctor` give the same values.
    """

    severity: Severity
    kind: str
    subject: str
    evidence: str
    cure: str = ""
    place: str = ""
    exit_code: int = 0
    files: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    imports: tuple[str, ...] = ()
    minor: bool = False
    rule: str = field(init=False, repr=False)
    message: str = field(init=False, repr=False)
    status: str = field(init=False, repr=False)
    detail: str = field(init=False, repr=False)

    def __post_init__(self) -> None:
        if self.severity not in _STATUS:
            raise ValueError(f"a finding is a fault or a note, and not '{self.severity}'")
        vars(self).update(rule=self.kind, message=self.evidence, status=_STATUS[self.severity], detail=self.evidence)
        vars(self).update(exit_code=self.exit_code or int(self.severity == "fault"))
