"""Builds one target."""

import contextlib
import time
from dataclasses import replace

from imgkit import __version__
from imgkit.base.errors import CheckError, ImgkitError
from imgkit.base.progress import Progress
from imgkit.build import memory, watch
from imgkit.build.options import BuildOptions, BuildResult
from imgkit.build.prepare import Prepared, prepare
from imgkit.engine import builders
from imgkit.engine.client import Engine, Engines, Image
from imgkit.oci.reference import Reference
from imgkit.recipe.model import Recipe
from imgkit.recipe.pins import Pins
from imgkit.verify import store
from imgkit.verify.fingerprint import checks_hash
from imgkit.verify.report import Report
from imgkit.verify.run import VerifyOptions, verify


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
        earlier = None if options.no_cache else memory.recall(prepared.key)
        image = engine.find(earlier.image) if earlier else None
        self.result = replace(self.result, reused=bool(image))
        if not (earlier and image):
            image, earlier = self._build(engine, prepared)
        self.result = replace(self.result, image=image.id)
        holders = [engine]
        if options.verify:
            if recipe.settings.verify_context and not options.context:
                holders.append(self._engines.get(recipe.settings.verify_context))
            report = self._verify(engine, holders[-1], image, tags[0] if tags else image.id, earlier)
            self.result = replace(self.result, report=report)
            if not report.passed:
                raise CheckError(
                    f"{recipe.target} failed: {', '.join(result.name for result in report.having('failed'))}",
                    advice=f"It has no tag. To look inside: docker run --rm -it --entrypoint sh {image.id[7:19]}",
                )
        for holder in holders:
            for tag in tags:
                if holder is not engine or tag not in image.tags:
                    holder.tag(image, Reference.parse(tag))
        self.result = replace(self.result, tags=tags)

    def _build(self, engine: Engine, prepared: Prepared) -> tuple[Image, memory.Remembered]:
        recipe = self._recipe
        log = watch.new_log(recipe.target)
        self.result = replace(self.result, log=str(log))
        watcher = watch.Watch(recipe.target, prepared.request, log, self._progress)
        with contextlib.closing(builders.build(engine, prepared.builder, prepared.request)) as events:
            made = watcher.follow(events)
        if not (image := engine.find(made) if made else None):
            raise engine.lost("build", "its answer ended before the image was made")
        lineage = {stage.name for stage in recipe.lineage(recipe.stages[-1])}
        remembered = memory.Remembered(image.id, watcher.costs(lineage, engine.layer_sizes(image)))
        memory.remember(prepared.key, remembered)
        return image, remembered

    def _verify(self, maker: Engine, engine: Engine, image: Image, name: str, made: memory.Remembered) -> Report:
        recipe = self._recipe
        device = self._options.device or engine is not maker
        asserted = checks_hash(recipe)
        last = next((report for report in store.reports(image.id) if report.checks_hash == asserted), None)
        if engine is not maker and not engine.find(image.id):
            self._progress.step(recipe.target, f"copy to {engine.name}")
            engine.load(maker.save(image))
        if last and last.passed and (last.device, last.target, last.imgkit) == (device, recipe.target, __version__):
            return replace(last, reference=name, steps=made.steps)
        self._progress.step(recipe.target, "verify")
        report = replace(verify(engine, recipe, image, name, VerifyOptions(device=device)), steps=made.steps)
        store.save(report)
        return report
