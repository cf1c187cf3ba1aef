"""What `inspect` finds. Only what will break is a fault."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    severity: Literal["fault", "note"]
    kind: str
    subject: str
    evidence: str
    cure: str = ""


def some(names: Sequence[str], shown: int = 4) -> str:
    return ", ".join(names[:shown]) + (f" and {len(names) - shown} more" if len(names) > shown else "")
