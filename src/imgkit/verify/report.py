"""The result of a verification. Its JSON form is a stored format: add fields, never change them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from typing import Any, Literal

from imgkit import __version__
from imgkit.facts.comparison import Comparison
from imgkit.facts.needs import Needs
from imgkit.facts.size import Size
from imgkit.facts.stack import Stack
from imgkit.facts.trial import Trial
from imgkit.recipe.pins import StepPins
from imgkit.registry.identity import Identity
from imgkit.util import serialization
from imgkit.util.credentials import BUILD_SECRET
from imgkit.util.findings import Finding
from imgkit.verify.mounts import Mounted

FORMAT = 1
_RAISED = re.compile(r"(?m)^[\w.]+(?:Error|Exception): .*")
_OUTPUT_KEPT = 4000
Status = Literal["passed", "failed", "skipped", "not-rehearsed"]
Started = Literal["command", "entrypoint", "nothing"]
# The kinds of the results that every image gets, whatever its recipe asks.
START, TRIAL, RULES = "start", "trial", "rules"
HARDWARE = "device"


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
    seconds: float = 0.0

    @classmethod
    def of(cls, name: str, kind: str, comparisons: Sequence[Comparison], place: str = "") -> "Result":
        """It has passed unless a comparison that is more than advice has missed."""
        passed = all(each.ok or each.advisory for each in comparisons)
        return cls(name, kind, "passed" if passed else "failed", tuple(comparisons), place=place)

    @property
    def misses(self) -> list[Comparison]:
        return [comparison for comparison in self.comparisons if not comparison.ok]

    @property
    def error(self) -> str:
        """Why it failed, in one line. A program's last words say more than its exit code."""
        misses = [each for each in self.misses if not each.advisory]
        last = self.output.strip().rpartition("\n")[2] if misses and misses[0].subject == "exit code" else ""
        last = last or next(iter(_RAISED.findall(self.output)[-1:]), "") * (self.kind == "service")
        forms = {START: "{0.observed}", TRIAL: "{0.observed}", RULES: "{0.subject} {0.observed}"}
        said = [forms.get(self.kind, "{0.text}").format(each) for each in misses[:2]]
        return " ".join((last or "; ".join(said) or self.detail or "it failed").split())[:400]

    def redacted(self, redact: Callable[[str], str]) -> "Result":
        """As it may be kept and shown. The output is cut only now, since half a password would not be found."""
        comparisons = tuple(
            replace(each, subject=redact(each.subject), observed=redact(each.observed)) for each in self.comparisons
        )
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
    """`rules` names those that ran. `started` says how much of the image's own command has run.

    `packages` has the pins that the image was held to. `network` and `mounts` are what the checks were given.
    `replaced` has a path for each `-v` that took the place of the image's own files or code.
    A report with no `trial` is of an image that was never tried.
    `seen` names the image's reports that were known when this verification began, and `layers` the blobs in a
    registry that were found to hold what it verified.
    """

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
    rules: tuple[str, ...] = ()
    strict: bool = False
    findings: tuple[Finding, ...] = ()
    started: Started | None = None
    needs: Needs | None = None
    size: Size | None = None
    packages: tuple[StepPins, ...] = ()
    trial: Trial | None = None
    network: str = ""
    mounts: tuple[Mounted, ...] = ()
    replaced: tuple[str, ...] = ()
    plugin_rules: dict[str, str] = field(default_factory=dict)
    seen: tuple[str, ...] | None = None
    layers: tuple[str, ...] = ()

    @property
    def notes(self) -> list[Finding]:
        """The findings that are in no result."""
        return [each for each in self.findings if each.verdict == "note" and each.kind != "entrypoint"]

    @property
    def checked_something(self) -> bool:
        return any(result.kind not in (START, TRIAL, RULES) for result in self.results)

    @property
    def untried(self) -> str:
        """What a release's reader must know if the image's command was not seen to run, and else nothing."""
        if not self.trial:
            return f"the image was never tried: imgkit {self.imgkit} verified it without starting its command"
        return "" if self.trial.outcome == "ran" else f"the trial was {self.trial.outcome}: {self.trial.text}"

    @property
    def faults_the_image(self) -> bool:
        """It failed, and not only because its host lacked the hardware."""
        failed = self.having("failed")
        is_the_hosts = any(each.kind == HARDWARE for each in failed) and all(each.device for each in failed)
        return not self.passed and not is_the_hosts

    def leaks(self, verdict: str) -> set[str]:
        """The files that hold a secret of the build, which only a host that has the secret can find."""
        return {each.subject for each in self.findings if (each.evidence, each.verdict) == (BUILD_SECRET, verdict)}

    @property
    def subject(self) -> Identity:
        """The image. `image` alone is one engine's ID, which may be the digest of a config, a manifest or an index."""
        return self.identity or Identity(manifest=self.image)

    def having(self, status: Status) -> list[Result]:
        return [result for result in self.results if result.status == status]

    @property
    def tally(self) -> str:
        statuses: tuple[Status, ...] = ("passed", "failed", "skipped", "not-rehearsed")
        counts = {status.replace("-", " "): len(self.having(status)) for status in statuses}
        if (
            self.trial
            and self.trial.outcome == "incomplete"
            and any(each.kind == "trial" for each in self.having("passed"))
        ):
            counts |= {"passed": counts["passed"] - 1, "incomplete": 1}
        return ", ".join(f"{count} {status}" for status, count in counts.items() if count) or "no checks"

    @classmethod
    def from_json(cls, data: Any) -> "Report":
        """Raises ValueError for anything that is not a report in a known format."""
        if not isinstance(data, dict) or data.get("format") != FORMAT:
            raise ValueError(f"not a report of format {FORMAT}")
        return serialization.restore(cls, data)
