"""Finds an image's base, to separate inherited faults from the recipe's. Nothing is pulled."""

import contextlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from imgkit.engine.client import Engine
from imgkit.engine.image import Image
from imgkit.engine.lower_layers import lower_part
from imgkit.recipe.load import Overrides, load
from imgkit.recipe.model import Recipe
from imgkit.registry import labels
from imgkit.registry.reference import Reference
from imgkit.util.credentials import hide
from imgkit.util.errors import CheckError, EngineError, UsageError
from imgkit.verify.collect.collector import Collector

_Start = tuple[int, Mapping[str, str | None]]
_CLOSING = ("WORKDIR", "CMD", "ENTRYPOINT", "EXPOSE")
_ONLY_SETTINGS = re.compile(r"(?:/bin/sh -c #\(nop\) +)?(ENV|ARG|USER|EXPOSE|ENTRYPOINT|CMD|LABEL|WORKDIR|COPY) ")


def record(recipe: Recipe, base: Image | None) -> str:
    """For the image's label: where the base's layers end, and what it had in the variables that the recipe sets."""
    env = base.env if base else {}
    before = {name: hide(name, env[name]) if name in env else None for name in _variables(recipe)}
    return json.dumps({"target": recipe.target, "layers": len(base.layers) if base else 0, "env": before})


def collector(engine: Engine, recipe: Recipe, image: Image, pythons: Sequence[str]) -> Collector | None:
    """None for an image that started empty. Raises CheckError, now or when it is asked, if the base cannot be had."""
    recorded = _recorded(image)
    if recorded[0] == 0 if recorded else recipe.base == "scratch":
        return None
    named, digest = (image.labels.get(f"{labels.OCI}base.{each}", "") for each in ("name", "digest"))
    # A base that a lock pins was pulled by its digest, and has no tag.
    pinned = f"{named.partition('@')[0]}@{digest}" if named and digest else ""
    repacked = labels.table(image.labels, labels.BASE).get("was") if recorded else None
    for name in filter(None, dict.fromkeys((named, recipe.base, pinned, digest))):
        base = None
        with contextlib.suppress(EngineError):  # a label may hold anything
            base = engine.find(name, image.arch)
        if base and labels.layers_hash(base.layers) == repacked:
            return Collector(engine, _like(image, base), pythons, cached=True)
        is_under = base and base.layers and base.layers == image.layers[: len(base.layers)]
        if (
            base
            and is_under
            and (len(base.layers) == recorded[0] if recorded else named == recipe.base or name == recipe.base)
        ):
            return Collector(engine, _like(image, base), pythons, cached=True)
    if repacked:  # its lower layers lack whatever the recipe's steps removed
        raise CheckError(f"the engine does not have {recipe.base}")
    count, before = recorded or _from_history(engine, recipe, image)
    env = {name: value for name, value in {**image.env, **before}.items() if value is not None}

    @contextlib.contextmanager
    def opened() -> Iterator[Image]:
        with lower_part(engine, image, count, env) as made:
            if not made:
                raise CheckError(f"the engine does not have {recipe.base}")
            yield made

    stand_in = replace(image, layers=image.layers[:count], env=env, workdir="/")
    return Collector(engine, _like(image, stand_in), pythons, cached=True, stand_in=opened)


def find(engine: Engine, recipe: Recipe, image: Image) -> tuple[int, Image | None]:
    """How many of the image's layers are the base's, and the base. None are, where that cannot be told.

    What stands in for a base that the engine lacks has the image's own ID.
    """
    recorded = _recorded(image)
    try:
        base = found.image if (found := collector(engine, recipe, image, ())) else None
    except CheckError:
        base = image if recorded else None
    return recorded[0] if recorded else len(base.layers) if base else 0, base


def parent(recipe: Recipe, base: Image) -> Recipe | None:
    """The project's target that gave the recipe's base, with the `--set` and `--base` that it had then."""
    if not Reference.parse(recipe.base).is_own or labels.TARGET not in base.labels:
        return None
    given = labels.table(base.labels, labels.OVERRIDES)
    under = given.pop("--base", None)
    with contextlib.suppress(UsageError):
        return load(base.labels[labels.TARGET], recipe.project, Overrides(given, under))
    return None


def _like(image: Image, base: Image) -> Image:
    """It is judged for the image's platform and user."""
    return replace(base, labels=image.labels, user=image.user, entrypoint=[], cmd=[])


def _variables(recipe: Recipe) -> list[str]:
    actions = (step.action for stage in recipe.lineage(recipe.stages[-1]) for step in stage.steps)
    return sorted(
        {name for action in actions for name in action.sets}.union(recipe.own.names_set("ENV") if recipe.own else ())
    )


def _recorded(image: Image) -> _Start | None:
    with contextlib.suppress(KeyError, AttributeError):
        if (count := labels.base_layers(image.labels, len(image.layers))) is not None:
            env = json.loads(image.labels[labels.BASE])["env"]
            return count, {name: value and str(value) for name, value in env.items()}
    return None


def _from_history(engine: Engine, recipe: Recipe, image: Image) -> _Start:
    """For an image with no record. A layer of unknown origin counts as the recipe's, so that no fault is excused."""
    history = engine.instructions(image)
    if recipe.own or not history or labels.INPUT not in history.pop():
        raise CheckError(f"the engine does not have {recipe.base}, and the image does not tell where that ends")
    own, has_run = 0, False
    while history and labels.INPUT not in history[-1]:
        keyword = found[1] if (found := _ONLY_SETTINGS.match(history[-1])) else "RUN"
        if keyword == "RUN":
            if not re.search(r"sh -c : ", history[-1]):
                break
            has_run = True
        elif keyword in ("LABEL", "COPY" if len(recipe.stages) == 1 else "", *(_CLOSING if has_run else ())):
            break
        own += keyword in ("RUN", "COPY", "WORKDIR")
        history.pop()
    if own >= len(image.layers):
        raise CheckError(f"the engine does not have {recipe.base}, and the image does not tell where that ends")
    text = "\n".join(history)
    before = {name: re.findall(rf"(?m)ENV (?:.* )?{name}=(\S*)", text) for name in _variables(recipe)}
    return len(image.layers) - own, {name: values[-1] if values else None for name, values in before.items()}
