"""The findings of `fit`: why an image will not run on a host, why that is unknown, and notes."""

from collections.abc import Iterable

from imgkit.util.findings import Finding, FitVerdict

# The kind of a finding that says what imgkit could not determine.
UNREAD = "unread"


def finding(verdict: FitVerdict, kind: str, subject: str, evidence: str, cure: str = "", package: str = "") -> Finding:
    """With the verdict `fits` it is a note. `subject` is a file or a variable."""
    is_fault = verdict == "will-not-run"
    return Finding("fault" if is_fault else "note", kind, subject, evidence, cure, verdict=verdict, package=package)


def verdict_of(findings: Iterable[Finding]) -> FitVerdict:
    found = {each.verdict for each in findings}
    return "will-not-run" if "will-not-run" in found else "unknown" if "unknown" in found else "fits"


def unless(holds: bool | None) -> FitVerdict:
    """The verdict on a requirement. None means that it is not known whether it holds."""
    return "unknown" if holds is None else "fits" if holds else "will-not-run"
