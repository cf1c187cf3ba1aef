"""Rebuilds what the plan names, and publishes what passes."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from typing import Any, Literal

from imgkit.bisection.run import Bisection
from imgkit.build import pipeline
from imgkit.build.options import BuildOptions, BuildResult
from imgkit.build.package_pins import Resolver
from imgkit.build.parallel import in_order, refuse_bad_options
from imgkit.engine.client import Engine, Engines
from imgkit.engine.registries import registries_of
from imgkit.facts.size import Pull
from imgkit.inspection.stack_diff import Change, compare
from imgkit.lock.upstream import Upstream
from imgkit.recipe.model import Recipe
from imgkit.recipe.pins import Pins
from imgkit.registry.client import RemoteImage
from imgkit.registry.errors import HiddenError
from imgkit.registry.reference import Reference
from imgkit.release import attest, culprit, evidence, plan, previous
from imgkit.release.cosign import Signer
from imgkit.release.layer_check import LayerCheck
from imgkit.release.push import push
from imgkit.release.tags import Places
from imgkit.util.errors import BuildError, CheckError, ImgkitError, ReleaseError
from imgkit.util.progress import Progress
from imgkit.verify import store
from imgkit.verify.report import Report

_ADVICE = {"already-applied": "now upstream: remove it", "out-of-range": "now outside its version range"}


@dataclass(frozen=True)
class Outcome:
    """`image` is what `nightly` names after the run, by digest. `pull` is for a node that has the image before it."""

    target: str
    status: Literal["published", "unchanged", "failed"]
    reasons: tuple[str, ...] = ()
    image: str | None = None
    tags: tuple[str, ...] = ()
    patch_notes: tuple[str, ...] = ()
    changes: tuple[Change, ...] = ()
    report: Report | None = None
    error: str = ""
    exit_code: int = 0
    pull: Pull | None = None
    bisection: Bisection | None = None

    @property
    def why(self) -> str:
        """Why it failed, or else why it was rebuilt."""
        if self.status != "failed":
            return "; ".join(self.reasons)
        if self.bisection and self.bisection.outcome in ("found", "flaky"):
            return f"{self.bisection.text} {self.bisection.error}"
        failed = self.report.having("failed") if self.report else []
        return f"{failed[0].name}: {failed[0].error}" if failed else self.error.partition("\n")[0]


def nightly(
    recipes: Sequence[Recipe],
    planning: plan.PlanOptions,
    building: BuildOptions,
    jobs: int,
    progress: Progress,
    key: str | None,
    bisect_seconds: float,
) -> list[Outcome]:
    refuse_bad_options(recipes, building)
    places = Places(recipes, planning.prefix)
    signer = None if key is None else Signer(key)
    engines, upstream = Engines(), Upstream(registries_of(building.context, progress))
    planning = replace(planning, build_args=building.build_args)

    def one(recipe: Recipe, _bases: list[Outcome]) -> Outcome:
        night = _Night(recipe, engines, upstream, progress)
        try:
            night.run(planning, places, building, signer)
        except ImgkitError as error:
            night.note(error=str(error), exit_code=error.exit_code)
        try:
            night.note(bisection=night.bisect(bisect_seconds) if bisect_seconds else None)
        except ImgkitError as error:  # the night's own failure matters more
            progress.note(f"{recipe.target} could not be bisected: {error.cause}")
        progress.finish(recipe.target, night.outcome.status, night.outcome.status != "failed")
        return night.outcome

    return in_order(recipes, one, jobs, engines)


def bisect(
    recipe: Recipe, planning: plan.PlanOptions, building: BuildOptions, seconds: float, progress: Progress
) -> Bisection:
    """Builds as a nightly would, and publishes nothing."""
    refuse_bad_options([recipe], building)
    night = _Night(recipe, Engines(), Upstream(registries_of(building.context, progress)), progress)
    places = Places([recipe], planning.prefix)
    found = night.examine(replace(planning, build_args=building.build_args), places, building)
    if not found.last:
        raise ReleaseError(f"{places.of(recipe).repository} has no nightly that passed, so there is nothing to compare")
    built = night.build(found, places, building)
    if not built.report:
        raise BuildError(built.error, advice="Only an image that builds can be bisected.")
    if built.report.passed:
        return Bisection(outcome="passes", check="", error="")
    if not (bisection := night.bisect(seconds)):
        raise CheckError(f"{night.outcome.why}", advice="No mix of the two images can tell what causes that.")
    return bisection


class _Night:
    def __init__(self, recipe: Recipe, engines: Engines, upstream: Upstream, progress: Progress) -> None:
        self._recipe, self._engines, self._upstream, self._progress = recipe, engines, upstream, progress
        self.outcome = Outcome(recipe.target, "failed")
        self._earlier: RemoteImage | None = None
        self._failed: tuple[Report, Pins, RemoteImage, BuildOptions] | None = None

    def note(self, **facts: Any) -> None:
        self.outcome = replace(self.outcome, **facts)

    def run(self, planning: plan.PlanOptions, places: Places, building: BuildOptions, signer: Signer | None) -> None:
        recipe, registries = self._recipe, self._upstream.registries
        if not (found := self.examine(planning, places, building)).reasons:
            self.note(status="unchanged")
            return
        if not found.last:  # or a login that may not push would be found out only after the build
            registries.refuse_unwritable(places.of(recipe).repository)
        built = self.build(found, places, building)
        if (
            built.report
            and not built.report.passed
            and found.last
            and built.report.subject.is_same(found.last.identity)
        ):
            attest.store_report(
                registries, found.last, replace(built.report, reference=str(found.last.reference)), signer
            )
        if built.error or not built.report or not built.image:
            return
        (engine, arch), day = self._where(building), datetime.now(timezone.utc).strftime("%Y%m%d")
        # With its ID in it, a second run on one day moves no dated tag.
        dated, moving = places.of(recipe).tag(arch, day, built.report.subject.key[7:15]), places.of(recipe).tag(arch)
        self._progress.step(recipe.target, f"push {dated}")
        layers = LayerCheck(registries, building.context or recipe.settings.context)
        pushed = push(engine, engine.image(built.image, arch), dated, registries, layers)
        report = replace(built.report, reference=str(pushed.reference))
        attest.store_report(registries, pushed, layers.bind(report, pushed), signer)
        store.save(report)  # so that a release of any copy from this host looks there for failures
        registries.set_tag(moving, pushed.manifest)
        self.note(status="published", image=str(pushed.reference), tags=(str(dated), str(moving)))
        if self._earlier:
            self.note(pull=previous.pull(registries, self._earlier, pushed, self.outcome.changes))

    def _where(self, building: BuildOptions) -> tuple[Engine, str]:
        engine = self._engines.get(building.context or self._recipe.settings.context)
        return engine, building.arch or engine.arch

    def examine(self, planning: plan.PlanOptions, places: Places, building: BuildOptions) -> plan.Findings:
        found = plan.examine(self._recipe, planning, places, self._where(building)[1], self._upstream)
        self.note(reasons=tuple(found.reasons), image=str(found.last.reference) if found.last else None)
        return found

    def build(self, found: plan.Findings, places: Places, building: BuildOptions) -> BuildResult:
        recipe, registries, (engine, arch) = self._recipe, self._upstream.registries, self._where(building)
        for name, base in found.own_bases.items():
            engine.tag(engine.image(str(base.reference), arch), Reference.parse(name))
        pins = found.pins
        if found.resolves:
            resolver = Resolver(engine, recipe, pins, replace(building, no_cache=False), self._progress)
            pins = replace(pins, packages={arch: resolver.resolve()})
        self._earlier = found.last or previous.newest_release(registries, places.of(recipe).repository, recipe, arch)
        like = str(self._earlier.reference) if self._earlier else None
        # An image that is merely old would come out of the cache as it went in.
        options = replace(building, tags=(), verify=True, no_cache=building.no_cache or found.too_old, like=like)
        built = pipeline.build(self._engines, recipe, pins, options, self._progress)
        self.note(report=built.report, error=built.error, exit_code=built.exit_code)
        with contextlib.suppress(HiddenError):
            if built.report and found.last and (reports := evidence.reports(registries, found.last)):
                self._compare(reports[-1], built.report)
        if built.report and not built.report.passed and found.last:
            self._failed = built.report, pins, found.last, building
        return built

    def bisect(self, seconds: float) -> Bisection | None:
        if not self._failed:
            return None
        report, pins, good, building = self._failed
        context = building.context or self._recipe.settings.verify_context
        builder = self._where(building)[0]
        judge = self._engines.get(context) if context else builder
        failure = culprit.Failure(
            engine=judge, builder=builder, recipe=self._recipe, report=report, pins=pins, good=good, building=building
        )
        return culprit.find(failure, self._upstream, seconds, self._progress)

    def _compare(self, old: Report, new: Report) -> None:
        before = {patch.name: patch.outcome for patch in old.patches}
        notes = [
            f"patch {patch.name} went from {before[patch.name]} to {patch.outcome}"
            + (f"; {_ADVICE[patch.outcome]}" if patch.outcome in _ADVICE else "")
            for patch in new.patches
            if before.get(patch.name, patch.outcome) != patch.outcome
        ]
        self.note(
            patch_notes=tuple(notes), changes=tuple(compare(old.stack, new.stack) if old.stack and new.stack else ())
        )
