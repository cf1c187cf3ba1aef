"""Answers whether an image will run on a host, from a stored report or else from the image."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from imgkit.facts import needs
from imgkit.facts.needs import Needs
from imgkit.facts.stack import Stack
from imgkit.fit.host import Host
from imgkit.fit.reason import verdict_of
from imgkit.fit.verdict import Summary, judge, summary, unread
from imgkit.image.reader import ImageReader
from imgkit.util.findings import Finding, FitVerdict
from imgkit.vendors import Platforms
from imgkit.verify import runs_on
from imgkit.verify.collect.collector import Collector
from imgkit.verify.collect.overview import UnreadableError, examine
from imgkit.verify.report import Report

FORMAT = 1
Origin = Literal["report", "image"]


@dataclass(frozen=True, kw_only=True)
class Fit:
    """`reasons` are why the verdict is not `fits`. `needs` is None for an image that cannot be read."""

    format: int = FORMAT
    image: str
    reference: str
    host: Host
    verdict: FitVerdict
    reasons: tuple[Finding, ...]
    notes: tuple[Finding, ...]
    needs: Summary | None
    read_from: Origin


def fit(opened: ImageReader, host: Host, known: Platforms, reports: Iterable[Report], python: str | None = None) -> Fit:
    """`reports` are the image's own, newest first."""

    def result(found: list[Finding], needed: Summary | None, origin: Origin) -> Fit:
        return Fit(
            image=opened.image.id,
            reference=opened.name,
            host=host,
            verdict=verdict_of(found),
            reasons=tuple(each for each in found if each.verdict != "fits"),
            notes=tuple(each for each in found if each.verdict == "fits"),
            needs=needed,
            read_from=origin,
        )

    def judged(stack: Stack, needed: Needs, origin: Origin) -> Fit:
        return result(judge(stack, needed, host, known), summary(stack, needed, known), origin)

    for report in reports:
        # An engine runs the layers that the config names. Elsewhere, a manifest can list any beside that config.
        is_about_these = opened.engine or report.layers == opened.digests
        if is_about_these and report.stack and report.needs and report.arch == opened.image.arch:
            # Anyone who may push can store a report, with values that no gatherer gives.
            with contextlib.suppress(ValueError, LookupError):
                return judged(report.stack, report.needs, "report")
    asked = needs.request(opened.image.env, opened.image.user, known)
    try:
        overview, answers = examine(Collector.of(opened, python), known, [asked])
    except UnreadableError as error:
        return result([unread(error.cause)], None, "image")
    if not (needed := runs_on.needs_of(overview, opened.image.arch, answers[asked])):
        return result([unread(answers[asked].error)], None, "image")
    return judged(overview.stack, needed, "image")
