"""Runs a recipe's checks in an image, and asks about its manifest and its holds. It judges nothing."""

import functools
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from imgkit.checks.check import Check
from imgkit.engine.client import Engine
from imgkit.engine.container import ContainerSettings, UnstartableError
from imgkit.engine.image import Image
from imgkit.facts.asking import Answer, Request, read, run
from imgkit.guest.probe.read import manifest as manifest_facts
from imgkit.guest.probe.run import hold as hold_facts
from imgkit.recipe.model import Recipe
from imgkit.verify import devices, loading
from imgkit.verify.gather import gather
from imgkit.verify.options import VerifyOptions

if TYPE_CHECKING:
    from imgkit.facts.size import Size
    from imgkit.guest.probe.run.launch import Loads
    from imgkit.verify.manifest import Manifest


class Checked(NamedTuple):
    """A check has no answer if it needs a device that was not asked for, or that the host has a `lack` of."""

    answers: list[tuple[Check, Answer[Any] | None]]
    lack: str
    manifest: "Manifest"
    loads: "Answer[Loads]"
    holds: Answer[Any] | None


def ask(engine: Engine, recipe: Recipe, image: Image, options: VerifyOptions) -> Checked | UnstartableError:
    try:
        return _ask(engine, recipe, image, options)
    except UnstartableError as error:
        return error


def _ask(engine: Engine, recipe: Recipe, image: Image, options: VerifyOptions) -> Checked:
    settings, lack = _attached(engine, recipe, image, options)
    checks = [check for check in recipe.checks if check.arch in (None, image.arch)]
    scope, held = recipe.scope, recipe.settings.hold
    of_checks = [check.request(scope) if settings.attachment or not check.needs_device else None for check in checks]
    of_manifest = Request(read(manifest_facts.gather), timeout=300)
    of_holds = Request(run(hold_facts.gather, list(held)), timeout=300) if held else None
    of_loads = loading.request(image, held) if held or any(step.action.asserts for step in recipe.steps) else None
    proof = devices.request(recipe.platform) if settings.attachment else None
    requests: list[Request[Any] | None] = [of_loads, of_manifest, of_holds, proof, *of_checks]
    probed = [each for each in requests if each and each.question.is_probed]
    gathered = gather(engine, image, probed, [recipe.settings.python], settings)
    lack = devices.lack(gathered[proof]) if proof else lack
    measure = functools.cache(lambda: _measure(engine, image))

    def answer(check: Check, request: Request[Any] | None) -> Answer[Any] | None:
        if not request or (lack and check.needs_device):
            return None
        if request.question.is_probed:
            return gathered[request]
        return _from_outside(engine, image, request, settings, measure)

    from imgkit.verify.manifest import Manifest

    answers = [(check, answer(check, request)) for check, request in zip(checks, of_checks, strict=True)]
    found = Manifest.read(gathered[of_manifest])
    loads = loading.complete(engine, recipe, image, gathered[of_loads] if of_loads else None, found.has_modules)
    return Checked(answers, lack, found, loads, gathered[of_holds] if of_holds else None)


def _attached(engine: Engine, recipe: Recipe, image: Image, options: VerifyOptions) -> tuple[ContainerSettings, str]:
    """The checks' container, and what the host lacks of the hardware that was asked for."""
    if not options.device:
        return ContainerSettings(network=options.network), ""
    from imgkit.engine.survey import survey

    attachment = survey(engine, image, recipe.platform)
    lack = attachment.lack(recipe.platform)
    return ContainerSettings(network=options.network, attachment=None if lack else attachment), lack


def _from_outside(
    engine: Engine,
    image: Image,
    request: Request[Any],
    settings: ContainerSettings,
    measure: "Callable[[], Answer[Size]]",
) -> Answer[Any]:
    from imgkit.facts.size import Measure

    if isinstance(request.question, Measure):
        return measure()
    from imgkit.verify import service

    return service.answer(engine, image, request, settings)


def _measure(engine: Engine, image: Image) -> "Answer[Size]":
    """From the layers, since each store counts an image's size in its own way."""
    from imgkit.layers.opening import in_engine
    from imgkit.size.measuring import measure

    begun = time.monotonic()
    size = measure(in_engine(engine, image))
    return Answer(size, seconds=time.monotonic() - begun)
