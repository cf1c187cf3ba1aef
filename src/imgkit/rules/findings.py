"""What `inspect` finds. Only what will break is a fault."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    severity: Literal["fault", "note"]
    kind: str
    subject: str
    evidence: str
    cure: str = ""
