"""Builds one target."""

import itertools
import time
from dataclasses import replace
from typing import TYPE_CHECKING

from imgkit import __version__
from imgkit.build import build_args, cache, failed_step, site
from imgkit.build.log import FailedStepError, Watch, new_log
from imgkit.build.options import BuildOptions, BuildResult
from imgkit.build.prepare import Prepared, prepare
from imgkit.config.mounts import parsed
from imgkit.engine.client import Engine, Engines
from imgkit.engine.image import Image
from imgkit.recipe.model import Recipe
from imgkit.recipe.pins import Pins, StepPins
from imgkit.registry import labels
from imgkit.registry.reference import Reference
from imgkit.rules.builtin import RULES
from imgkit.util.errors import BuildError, CheckError, ImgkitError
from imgkit.util.progress import Progress
from imgkit.verify import history, store
from imgkit.verify.fingerprint import checks_hash, plugin_rules
from imgkit.verify.options import Conditions, VerifyOptions
from imgkit.verify.report import Report, StepCost

if TYPE_CHECKING:
    from imgkit.image.reader import ImageReader


def build(engines: Engines, recipe: Recipe, pins: Pins, options: BuildOptions, progress: Progress) -> BuildResult:
    """An expected failure is part of the result, so that other targets can go on."""
    started = time.monotonic()
    job = _Job(engines, recipe, options, progress)
    try:
        job.run(pins)
    except ImgkitError as error:
        job.result = replace(job.result, error=str(error), exit_code=error.exit_code)
    result = replace(job.result, seconds=round(time.monotonic() - started, 2))
    verdict = "failed" if result.error else "verified" if result.report else "built, not verified"
    progress.finish(recipe.target, verdict + (" (unchanged)" if result.reused else ""), not result.error)
    return result


class _Job:
    def __init__(self, engines: Engines, recipe: Recipe, options: BuildOptions, progress: Progress) -> None:
        self._engines, self._recipe, self._options, self._progress = engines, recipe, options, progress
        self.result = BuildResult(target=recipe.target)

    def run(self, pins: Pins) -> None:
        recipe, options = self._recipe, self._options
        tags = (recipe.tag,) if options.tags is None else options.tags
        engine = self._engines.get(options.context or recipe.settings.context)
        prepared = prepare(engine, recipe, pins, options, self._progress)
        like = self._like(engine, prepared.arch)
        if like and recipe.is_repacked:
            prepared = replace(prepared, key=f"{prepared.key}-{like.image.identity.key[7:19]}")
        earlier = None if options.no_cache else cache.get(prepared.key)
        image = engine.locate(earlier.identity, prepared.arch) if earlier else None
        self.result = replace(self.result, reused=bool(image))
        if not (earlier and image):
            image, earlier = self._build(engine, prepared, like)
        failed_step.forget(recipe)
        self.result = replace(self.result, image=image.id)
        held = {engine: image}
        if options.verify:
            judge = engine
            if recipe.settings.verify_context and not options.context:
                judge = self._engines.get(recipe.settings.verify_context)
                held[judge] = self._copy(image, engine, judge)
            name, device = tags[0] if tags else held[judge].id, options.device or judge is not engine
            on_nodes = None if options.allow_large_pull else like
            report = self._verify(judge, held[judge], name, device, earlier.steps, prepared.packages, on_nodes)
            self.result = replace(self.result, report=report)
            if not report.passed:
                raise CheckError(
                    f"{recipe.target} failed: {', '.join(result.name for result in report.having('failed'))}",
                    advice=f"No tag was set. To look inside: docker run --rm -it --entrypoint sh {image.id[7:19]}",
                )
        for holder, own in held.items():
            for tag in (tag for tag in tags if tag not in own.tags):
                self._tell_of_another_configuration(tag, holder.find(tag), own)
                holder.tag(own, Reference.parse(tag))
        self.result = replace(self.result, tags=tags)

    def _like(self, engine: Engine, arch: str) -> "ImageReader | None":
        if not self._options.like:
            return None
        from imgkit.image.resolve import open_image

        # By its digest, only the registry has the very blobs that nodes have.
        source = "registry" if "@" in self._options.like and "/" in self._options.like else None
        return open_image(self._options.like, source=source, arch=arch, context=engine.context)

    def _build(self, engine: Engine, prepared: Prepared, like: "ImageReader | None") -> tuple[Image, cache.CachedBuild]:
        recipe, request = self._recipe, prepared.request()
        log = new_log(recipe.target)
        self.result = replace(self.result, log=str(log))
        watcher = Watch(recipe.target, request, log, self._progress)
        try:
            image = watcher.build(engine, prepared.builder)
        except FailedStepError as error:
            if error.origin.point:
                failed_step.record(recipe, request.dockerfile, error.origin)
                command = failed_step.shell_command(recipe, request.dockerfile.numbers[error.origin], self._options)
                error.advice += failed_step.SHELL_ADVICE + command
            raise
        if prepared.base and image.layers[: len(prepared.base.layers)] != prepared.base.layers:
            raise BuildError(f"{recipe.base} became another image during the build", advice="Run this again.")
        lineage = recipe.stages_under(recipe.stages[-1])
        costs = watcher.costs(lineage, engine.layer_sizes(image))
        if recipe.is_repacked:
            from imgkit.build.layers import repacked

            image = repacked(engine, recipe, image, like, self._progress)
        cache.put(prepared.key, cached := cache.CachedBuild(image.identity, costs))
        return image, cached

    def _copy(self, image: Image, maker: Engine, engine: Engine) -> Image:
        """Where the two keep images differently, only an earlier report knows what the copy is called."""
        known = itertools.chain([image.identity], (report.subject for report in store.reports(image.identity)))
        if copy := next(filter(None, (engine.locate(identity, image.arch) for identity in known)), None):
            return copy
        self._progress.step(self._recipe.target, f"copy to {engine.name}")
        return engine.receive(maker, image)

    def _verify(
        self,
        engine: Engine,
        image: Image,
        name: str,
        device: bool,
        steps: tuple[StepCost, ...],
        packages: tuple[StepPins, ...],
        like: "ImageReader | None",
    ) -> Report:
        recipe = self._recipe
        asserted = checks_hash(recipe)
        known = store.reports(image.identity)
        last = next((report for report in known if report.checks_hash == asserted), None)
        failures = {history.report_id(each) for each in known if not each.passed and each.target == recipe.target}
        strict, secrets = self._options.strict, site.known_secrets(recipe)
        options = VerifyOptions(device, "none", secrets, strict, packages, parsed(self._options.mounts), like)
        conditions = Conditions(recipe, image.arch, options)
        now = (device, recipe.target, __version__, tuple(RULES), options.network, conditions.mounts)
        if (
            last
            and last.passed
            and failures <= set(last.seen or ())
            and (last.device, last.target, last.imgkit, last.rules, last.network, last.mounts) == now
            and last.plugin_rules == plugin_rules()
            and last.strict >= strict
            and conditions.pull_since in (None, last.size and last.size.pull and last.size.pull.since)
        ):
            return replace(
                last, image=image.id, identity=image.identity, reference=name, steps=steps, packages=packages
            )
        from imgkit.verify.run import verify

        self._progress.step(recipe.target, "verify")
        return store.record(
            image.identity, lambda: replace(verify(engine, recipe, image, name, conditions), steps=steps)
        )

    def _tell_of_another_configuration(self, tag: str, old: Image | None, new: Image) -> None:
        if old and labels.OVERRIDES in old.labels and (was := _configuration(old)) != (now := _configuration(new)):
            self._progress.note(f"{tag} moves from an image built with {was} to one with {now}; --tag keeps both")


def _configuration(image: Image) -> str:
    flags = [
        f"--base {value}" if name == "--base" else f"--set {name}={value}"
        for name, value in labels.table(image.labels, labels.OVERRIDES).items()
    ]
    flags += build_args.flags(labels.table(image.labels, labels.ARGUMENTS))
    return " ".join(flags) or "the recipe's defaults"
