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

    A failure stands until a pass follows it. A pass without the hardware, or without one of its mounts, does not count.
    Nor does one that could not have met the fault.
    """
    ordered = in_order(reports)
    passes = [each for each in ordered if each.passed]
    failures = [each for each in ordered if each.faults_the_image and not any(_outweighs(it, each) for it in passes)]
    passes = [each for each in passes if not each.replaced] or passes
    return (failures or [each for each in passes if each.device] or passes or ordered)[-1]


def open_failure(reports: Sequence[Report], passed: Report) -> Report | None:
    """One with other checks than `passed`, which no pass has seen, or whose failed check `passed` has only skipped.

    A skipped check that the failure does not know may be the failed one, under a new name.
    """
    skipped = {result.name for result in passed.having("skipped")}
    for failure in (
        each for each in in_order(reports) if each.faults_the_image and each.checks_hash != passed.checks_hash
    ):
        has_new = bool(skipped - {result.name for result in failure.results})
        needs_device = any(each.name in skipped or (each.device and has_new) for each in failure.having("failed"))
        if not any(each.passed and _answers(each, failure) and each.device >= needs_device for each in reports):
            return failure
    return None


def _outweighs(passed: Report, failure: Report) -> bool:
    has_mounts = {each.to for each in failure.mounts} <= {each.to for each in passed.mounts}
    return _answers(passed, failure) and passed.device >= failure.device and has_mounts


def _answers(passed: Report, failure: Report) -> bool:
    ran_the_same = set(passed.replaced) <= set(failure.replaced)
    return _follows(passed, failure) and ran_the_same and failure.leaks("failed") <= passed.leaks("accepted")


def _follows(later: Report, earlier: Report) -> bool:
    if later.seen is None:  # two reports of imgkit 0.2 or before have nothing but their times
        return earlier.seen is None and later.created > earlier.created
    return report_id(earlier) in later.seen
