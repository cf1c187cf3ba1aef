"""Which of an image's reports counts. They are ordered by what each writer had seen, since clocks differ."""

import hashlib
import json
from collections.abc import Iterable, Sequence

from imgkit.verify.report import Report


def report_id(report: Report) -> str:
    """The same for every copy of it, whatever fields a later imgkit has added."""
    fields = [report.created, report.target, report.checks_hash, report.passed, report.device, report.seen]
    return hashlib.sha256(json.dumps(fields).encode()).hexdigest()[:16]


def known_from(reports: Iterable[Report]) -> set[str]:
    """The IDs of these, and of all that they had seen."""
    return {name for report in reports for name in (report_id(report), *(report.seen or ()))}


def in_order(reports: Iterable[Report]) -> list[Report]:
    """Oldest first. A failure that no pass has seen comes last."""
    known = list(reports)

    def place(report: Report) -> tuple[bool, int, str]:
        is_open = not report.passed and not any(each.passed and _follows(each, report) for each in known)
        return is_open, -1 if report.seen is None else len(report.seen), report.created

    return sorted(known, key=place)


def standing(reports: Sequence[Report]) -> Report:
    """The one that counts, of those for one image and one set of checks.

    A failure stands until a pass follows it. A pass without the hardware does not outweigh a failure with it.
    """
    ordered = in_order(reports)
    passes = [each for each in ordered if each.passed]
    failures = [
        failure
        for failure in ordered
        if not failure.passed and not any(_follows(each, failure) and each.device >= failure.device for each in passes)
    ]
    return (failures or [each for each in passes if each.device] or passes)[-1]


def _follows(later: Report, earlier: Report) -> bool:
    if later.seen is None:  # two reports of imgkit 0.2 or before have nothing but their times
        return earlier.seen is None and later.created > earlier.created
    return report_id(earlier) in later.seen
