"""Runs a recipe's checks in an image, and asks about its manifest, its holds and its devices. It judges nothing."""

import functools
import time
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from imgkit.checks.check import Check
from imgkit.engine.client import Engine
from imgkit.engine.container import ContainerSettings, UnstartableError
from imgkit.engine.devices import survey
from imgkit.engine.image import Image
from imgkit.facts.request import Answer, Command, Request, read, run
from imgkit.facts.service import Serve
from imgkit.facts.size import Size
from imgkit.facts.trial import TrialRun
from imgkit.guest.probe.environment import Environment
from imgkit.guest.probe.read import manifest as manifest_facts
from imgkit.guest.probe.run import hold as hold_facts
from imgkit.guest.probe.run.launch import Loads
from imgkit.recipe.model import Recipe
from imgkit.vendors import Platform, hardware
from imgkit.verify import loaded_code
from imgkit.verify.collect.collector import Collector
from imgkit.verify.options import Conditions, VerifyOptions
from imgkit.verify.trial import for_recipe

if TYPE_CHECKING:
    from imgkit.verify.manifest import Manifest

# Prints each pattern that matches nothing. IFS is empty, so that a pattern expands and is not split.
_UNSEEN = """IFS=; for pattern; do
    for path in $pattern; do [ -e "$path" ] && continue 2; done; echo "$pattern"
done"""


def _device_request(platform: Platform) -> Request[None] | None:
    """For the container in which the device checks run. None where the platform has no device files."""
    patterns = hardware.expected_devices(platform.run)
    return Request(Command(("sh", "-c", _UNSEEN, "sh", *patterns))) if patterns else None


def _lacking_device(answer: Answer[None]) -> str:
    if answer.error or answer.exit:
        return f"the container could not look for its devices: {answer.error or answer.stderr.strip()}"
    if unseen := answer.stdout.split():
        return (
            f"the host has the hardware, but the engine gave the container no {', '.join(unseen)}; "
            "set up the vendor's container toolkit, which on Podman means a CDI specification"
        )
    return ""


class CheckAnswers(NamedTuple):
    """A check has no answer if it needs a device that was not asked for, or that the host has a `lack` of."""

    answers: list[tuple[Check, Answer[Any] | None]]
    lack: str
    manifest: "Manifest"
    loads: "Answer[Loads]"
    holds: Answer[Any] | None


def ask(
    engine: Engine,
    recipe: Recipe,
    image: Image,
    conditions: Conditions,
    tried: TrialRun,
    environment: Environment | None,
) -> CheckAnswers | UnstartableError:
    try:
        return _ask(engine, recipe, image, conditions, tried, environment)
    except UnstartableError as error:
        return error


def _ask(
    engine: Engine,
    recipe: Recipe,
    image: Image,
    conditions: Conditions,
    tried: TrialRun,
    environment: Environment | None,
) -> CheckAnswers:
    settings, lack = _attached(engine, recipe, image, conditions.options)
    checks, scope, held = conditions.checks, recipe.scope, recipe.settings.hold
    runnable = [check for check in checks if (settings.attachment or not check.needs_device) and not check.is_simulated]
    of_checks = {id(check): replace(check.request(scope), mounts=conditions.of_check(check)) for check in runnable}
    # What the recipe's steps recorded is of the Python that they used.
    of_manifest = Request(read(manifest_facts.gather), timeout=300, as_built=True)
    of_holds = Request(run(hold_facts.gather, list(held)), timeout=300, as_built=True) if held else None
    of_loads = loaded_code.request(tried, held)
    may_load = held or any(step.action.asserts for step in recipe.steps)
    proof = _device_request(recipe.platform) if settings.attachment else None
    requests: list[Request[Any] | None] = [of_loads if may_load else None, of_manifest, of_holds, proof]
    probed = [each for each in (*requests, *of_checks.values()) if each and each.question.is_probed]
    collector = Collector(engine, image, [recipe.settings.python], settings, environment=environment)
    gathered = collector.ask(probed)
    lack = _lacking_device(gathered[proof]) if proof else lack
    measure = functools.cache(lambda: _measure(engine, image, conditions))

    def answer(check: Check) -> Answer[Any] | None:
        if check is conditions.service:
            return tried.service
        if check.is_simulated:
            from imgkit.verify import simulated_checks

            return simulated_checks.answer(engine, recipe, image, conditions, check, environment)
        request = of_checks.get(id(check))
        if not request or (lack and check.needs_device):
            return None
        if request.question.is_probed:
            return gathered[request]
        if not isinstance(request.question, Serve):
            return measure()
        attached = settings.attachment if check.needs_device else None
        return for_recipe.service(engine, recipe, image, conditions, check, attached).service

    from imgkit.verify.manifest import Manifest

    answers = [(check, answer(check)) for check in checks]
    found = Manifest.read(gathered[of_manifest])
    # The manifest may also have modules of which the recipe knows nothing, from a base that imgkit built.
    loads = gathered[of_loads] if may_load else collector.one(of_loads) if found.has_modules else loaded_code.NOTHING
    return CheckAnswers(answers, lack, found, loads, gathered[of_holds] if of_holds else None)


def _attached(engine: Engine, recipe: Recipe, image: Image, options: VerifyOptions) -> tuple[ContainerSettings, str]:
    """The checks' container, and what the host lacks of the hardware that was asked for."""
    if not options.device:
        return ContainerSettings(network=options.network), ""
    attachment = survey(engine, image, recipe.platform)
    lack = attachment.lack(recipe.platform)
    return ContainerSettings(network=options.network, attachment=None if lack else attachment), lack


def _measure(engine: Engine, image: Image, conditions: Conditions) -> "Answer[Size]":
    """From the layers, since each store counts an image's size in its own way."""
    from imgkit.image.resolve import in_engine
    from imgkit.size import pull
    from imgkit.size.breakdown import measure

    begun = time.monotonic()
    size = measure(opened := in_engine(engine, image))
    if conditions.pull_since and conditions.options.earlier:
        size = replace(size, pull=pull.between(conditions.options.earlier, opened, compresses=True))
    return Answer(size, seconds=time.monotonic() - begun)
