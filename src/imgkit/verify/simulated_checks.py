"""Runs a check that has `device: simulated` on each of the recipe's GPUs."""

from dataclasses import replace
from typing import Any

from imgkit.checks.check import Check
from imgkit.engine.client import Engine
from imgkit.engine.container import ContainerSettings
from imgkit.engine.image import Image
from imgkit.facts.request import Answer
from imgkit.facts.service import Serve
from imgkit.facts.simulation import Events
from imgkit.guest.probe.environment import Environment
from imgkit.recipe.model import Recipe
from imgkit.verify.collect.collector import Collector
from imgkit.verify.options import Conditions
from imgkit.verify.trial import for_recipe, gpus


def answer(
    engine: Engine, recipe: Recipe, image: Image, conditions: Conditions, check: Check, environment: Environment | None
) -> Answer[Any] | None:
    """That of the first GPU on which it fails, or else of the first that is too little for it, or else of all."""
    request = replace(check.request(recipe.scope), mounts=conditions.of_check(check))
    if isinstance(request.question, Serve):
        return for_recipe.service(engine, recipe, image, conditions, check).service
    on, limited = gpus.of_check(engine, recipe, image), None
    for gpu in on:
        settings = ContainerSettings(network=conditions.options.network, gpu=gpu)
        found = Collector(engine, image, [recipe.settings.python], settings, environment=environment).one(request)
        if missed := [each.observed for each in check.judge(found, recipe.scope) if not (each.ok or each.advisory)]:
            text = "\n".join((*missed, found.stdout[-2000:], found.stderr[-4000:]))
            cause, note = Events.parse(gpu, found.gpu_events).judge(text, None)
            found = replace(found, simulated=str(gpu), gpu_limit=note if cause and cause.need else "")
            if not found.gpu_limit:
                return found
            limited = limited or found
    return limited or replace(found, simulated=", ".join(map(str, on)))
