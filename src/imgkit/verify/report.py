"""The result of a verification. Its JSON form is a stored format: add fields, never change them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from typing import Any, Literal

from imgkit import __version__
from imgkit.base import serial
from imgkit.facts.comparison import Comparison
from imgkit.facts.stack import Stack
from imgkit.oci.identity import Identity

FORMAT = 1
_OUTPUT_KEPT = 4000
Status = Literal["passed", "failed", "skipped", "not-rehearsed"]


def now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="microseconds")


@dataclass(frozen=True)
class Result:
    name: str
    kind: str
    status: Status
    comparisons: tuple[Comparison, ...] = ()
    detail: str = ""
    output: str = ""
    place: str = ""
    device: bool = False
    seconds: float = 0

    @property
    def misses(self) -> list[Comparison]:
        return [comparison for comparison in self.comparisons if not comparison.ok]

    def redacted(self, redact: Callable[[str], str]) -> "Result":
        """As it may be kept and shown. The output is cut only now, since half a password would not be found."""
        comparisons = tuple(replace(each, observed=redact(each.observed)) for each in self.comparisons)
        output = redact(self.output)[-_OUTPUT_KEPT:]
        return replace(self, comparisons=comparisons, detail=redact(self.detail), output=output)


@dataclass(frozen=True)
class PatchOutcome:
    name: str
    outcome: str
    detail: str = ""


@dataclass(frozen=True)
class StepCost:
    title: str
    place: str
    seconds: float
    cached: bool
    size: int | None = None


@dataclass(frozen=True, kw_only=True)
class Report:
    format: int = FORMAT
    imgkit: str = __version__
    target: str
    image: str
    reference: str
    arch: str
    platform: str
    passed: bool
    rehearsal: bool = False
    stands_in_for: str = ""
    device: bool = False
    checks_hash: str
    created: str = field(default_factory=now)
    results: tuple[Result, ...] = ()
    patches: tuple[PatchOutcome, ...] = ()
    resolved: dict[str, str] = field(default_factory=dict)
    steps: tuple[StepCost, ...] = ()
    stack: Stack | None = None
    identity: Identity | None = None

    @property
    def subject(self) -> Identity:
        """The image. `image` alone is one engine's ID, which may be the digest of a config, a manifest or an index."""
        return self.identity or Identity(manifest=self.image)

    def having(self, status: Status) -> list[Result]:
        return [result for result in self.results if result.status == status]

    @property
    def tally(self) -> str:
        statuses: tuple[Status, ...] = ("passed", "failed", "skipped", "not-rehearsed")
        counts = [(len(self.having(status)), status.replace("-", " ")) for status in statuses]
        return ", ".join(f"{count} {status}" for count, status in counts if count) or "no checks"

    @classmethod
    def from_json(cls, data: Any) -> "Report":
        """Raises ValueError for anything that is not a report in a known format."""
        if not isinstance(data, dict) or data.get("format") != FORMAT:
            raise ValueError(f"not a report of format {FORMAT}")
        return serial.restore(cls, data)
