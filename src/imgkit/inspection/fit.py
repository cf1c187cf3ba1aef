"""Answers whether an image will run on each of some hosts, from a stored report or else from the image."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, NamedTuple

from imgkit.facts.needs import Needs
from imgkit.facts.request import Answer
from imgkit.fit import gpu
from imgkit.fit.host import Host
from imgkit.fit.reason import finding, verdict_of
from imgkit.fit.verdict import Summary, in_order, summary, unread
from imgkit.guest.probe.run.model import Loaded
from imgkit.image.reader import ImageReader
from imgkit.kubernetes.model import Pod
from imgkit.util.findings import Finding, FitVerdict
from imgkit.vendors import Platforms
from imgkit.verify import fit_facts, model
from imgkit.verify.collect.collector import Collector
from imgkit.verify.collect.overview import UnreadableError
from imgkit.verify.fit_facts import FitFacts
from imgkit.verify.model import Model
from imgkit.verify.report import Report
from imgkit.verify.trial.run import Start

FORMAT = 1
Origin = Literal["report", "image"]


class Case(NamedTuple):
    """One combination of what was asked, and the image of an index that its host would pull."""

    opened: ImageReader
    host: Host
    pod: Pod | None = None
    model: Model | None = None
    skipped: str = ""


@dataclass(frozen=True, kw_only=True)
class HostFit:
    """A kind of node that the image would not be run on has no verdict, and `skipped` says why."""

    host: Host
    verdict: FitVerdict | None
    reasons: tuple[Finding, ...] = ()
    notes: tuple[Finding, ...] = ()
    skipped: str = ""


@dataclass(frozen=True, kw_only=True)
class Fit:
    """`reasons` are why the verdict is not `fits`. `needs` is None for an image that cannot be read.

    Of several `hosts`, it has the worst verdict and all reasons, and `host` is what they have in common.
    """

    format: int = FORMAT
    image: str
    reference: str
    host: Host
    verdict: FitVerdict
    reasons: tuple[Finding, ...]
    notes: tuple[Finding, ...]
    needs: Summary | None
    read_from: Origin
    hosts: tuple[HostFit, ...] = ()


def fit(
    cases: Sequence[Case],
    known: Platforms,
    reports: Callable[[ImageReader], Iterable[Report]],
    python: str | None = None,
) -> Fit:
    """`reports` gives an image's own, newest first."""
    readings: dict[tuple[int, int], _Reading] = {}
    hosts = []
    for case in cases:
        key = (id(case.opened), id(case.pod))
        if key not in readings:
            readings[key] = _Reading(case.opened, case.pod, known, reports, python)
        hosts.append(readings[key].on(case))
    found = [each for host in hosts for each in (*host.reasons, *host.notes)]
    if not any(each.verdict for each in hosts):
        why = "; ".join(dict.fromkeys(each.skipped for each in hosts))
        found.append(finding("will-not-run", "no-node", "the cluster", f"has no node for it: {why}"))
    first, whole = next(iter(readings.values())), _host_fit(_common([each.host for each in hosts]), found)
    return Fit(
        image=cases[0].opened.image.id,
        reference=cases[0].opened.name,
        host=whole.host,
        verdict=verdict_of(found),
        reasons=whole.reasons,
        notes=whole.notes,
        needs=summary(first.facts.stack, first.facts.needs, known) if isinstance(first.facts, FitFacts) else None,
        read_from=first.origin,
        hosts=tuple(hosts),
    )


def _common(hosts: Sequence[Host]) -> Host:
    values: dict[str, set[Any]] = {each.name: {getattr(host, each.name) for host in hosts} for each in fields(Host)}
    return Host(**{name: each.pop() for name, each in values.items() if len(each) == 1})


def _host_fit(host: Host, found: Iterable[Finding]) -> HostFit:
    listed = in_order(found)
    reasons = tuple(each for each in listed if each.verdict != "fits")
    return HostFit(host=host, verdict=verdict_of(listed), reasons=reasons, notes=tuple(listed[len(reasons) :]))


class _Reading:
    """One image under one pod, read once for all hosts."""

    def __init__(
        self,
        opened: ImageReader,
        pod: Pod | None,
        known: Platforms,
        reports: Callable[[ImageReader], Iterable[Report]],
        python: str | None,
    ) -> None:
        self._opened, self._pod, self._known, self._reports = opened, pod, known, reports
        self._collector = Collector.of(opened, python)
        self._collector = fit_facts.under(self._collector, pod) if pod else self._collector
        self._loaded: dict[str, Answer[Loaded]] = {}
        self.origin: Origin = "image"

    @functools.cached_property
    def facts(self) -> FitFacts | Finding:
        opened = self._opened
        # A pod's command and mounts ask more of an image than a report holds.
        for report in () if self._pod else self._reports(opened):
            # An engine runs the layers that the config names. Elsewhere, a manifest can list any beside that config.
            is_about_these = (opened.engine or report.layers == opened.digests) and report.arch == opened.image.arch
            if is_about_these and report.stack and report.needs and _is_whole(report.needs):
                # Anyone who may push can store a report, with values that no gatherer gives.
                with contextlib.suppress(ValueError, LookupError):
                    summary(report.stack, report.needs, self._known)
                    self.origin = "report"
                    return FitFacts(report.stack, report.needs)
        try:
            return fit_facts.read(self._collector, opened.image, self._known, self._pod)
        except UnreadableError as error:
            return unread(error.cause)

    def on(self, case: Case) -> HostFit:
        host = replace(
            case.host, pod=case.pod.name if case.pod else None, model=case.model.name if case.model else None
        )
        if case.skipped:
            return HostFit(host=host, verdict=None, skipped=case.skipped)
        if isinstance(self.facts, Finding):
            return _host_fit(host, [self.facts])
        is_for_gpus = gpu.platforms_of(self.facts.stack, self.facts.needs)
        has_table = any(name in self._known and self._known[name].gpus for name in is_for_gpus)
        if host.nodes and has_table and not (host.gpus or host.unlisted or case.pod):
            return HostFit(host=host, verdict=None, skipped="it has no GPU")
        found = self.facts.judge(host, self._known)
        if case.model:
            found += model.findings(self._load(case.model), self.facts.stack, host.gpus, self._known)
        return _host_fit(host, found)

    def _load(self, wanted: Model) -> Answer[Loaded]:
        engine, image = self._opened.engine, self._opened.image
        if not engine or not self._opened.can_run:
            return Answer(error="that takes the image's own Python, so an engine for its CPU must hold the image")
        if wanted.name not in self._loaded:
            self._loaded[wanted.name] = model.load(engine, image, self._collector, wanted, Start(), self._pod)
        return self._loaded[wanted.name]


def _is_whole(needs: Needs) -> bool:
    """A report of imgkit 0.2 lacks some facts about GPU code."""
    return needs.contents.libraries is not None
