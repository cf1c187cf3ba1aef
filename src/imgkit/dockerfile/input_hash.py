"""`imgkit.input`: a hash of what a recipe means for its image, whatever text it is rendered to."""

import hashlib
import json
from collections.abc import Mapping

from imgkit.guest.support import canonical
from imgkit.recipe.model import Recipe
from imgkit.registry import labels
from imgkit.steps import KINDS, Step
from imgkit.steps.action import meaning_of

# Every other setting counts as it stands, so that a new one cannot be forgotten.
_NOT_IN_THE_IMAGE = ("vars", "context", "verify_context", "accept", "runs_on", "trial")
_COUNTED_ELSEWHERE = ("base", "from_stage", "env", "secrets", "description", "stands_in_for", "platform", "labels")
# Where a user's Dockerfile gives these, they stay.
_YIELDING = {labels.OCI + name for name in ("title", "description", "source", "revision")}
_IN_ANY_ORDER = ("args", "expose", "hold")


def input_hash(recipe: Recipe, content: str | None = None, target: str = "") -> str:
    """Comments, a step's `name` and `why`, places and keys at their defaults do not count.

    `content` is the digest of the build context's snapshot. By default one is taken now.
    With `target`, it is the hash that another target has if that makes the same image.
    """
    settings = recipe.settings
    if content is None and (context := recipe.build_context):
        from imgkit.config import context_snapshot

        content = context_snapshot.take(context).digest
    meaning = {
        "labels": own_labels(recipe, {}) | {labels.TARGET: target or recipe.target},
        "settings": meaning_of(settings, _NOT_IN_THE_IMAGE + _COUNTED_ELSEWHERE + _IN_ANY_ORDER),
        "args": settings.args,
        "expose": sorted(set(settings.expose)),
        "hold": sorted(set(map(canonical, settings.hold))),
        "stages": [
            [stage.name, stage.base, stage.parent, [_step(recipe, step) for step in stage.steps]]
            for stage in recipe.stages
        ],
        **({"dockerfile": recipe.own.meaning} if recipe.own else {}),
        **({"gpus": recipe.pruned_for} if recipe.pruned_for else {}),
        **({"content": content} if content else {}),
    }
    return "sha256:" + hashlib.sha256(json.dumps(meaning, sort_keys=True).encode()).hexdigest()


def _step(recipe: Recipe, step: Step) -> object:
    secrets = [[name, recipe.settings.secrets[name].variable] for name in step.secrets]
    beside = meaning_of(step, without=("action", "place", "name", "why", "secrets"))
    code = KINDS.code_hash(step.action.kind)
    return [step.action.kind, step.action.meaning, beside, secrets, *([code] if code else [])]


def own_labels(recipe: Recipe, stamp: Mapping[str, str]) -> dict[str, str]:
    """The image's labels, but for the hash itself. `stamp` has those of one build, which the recipe's override."""
    settings = recipe.settings
    own = {labels.TARGET: recipe.target, labels.PLATFORM: recipe.platform.name}
    if recipe.is_rehearsal:
        own |= {labels.REHEARSAL: "true", labels.STANDS_IN_FOR: _one_line(settings.stands_in_for)}
    described = {labels.OCI + "title": recipe.name, labels.OCI + "description": _one_line(settings.description)}
    written = recipe.own.whole.names_set("LABEL") & _YIELDING if recipe.own else set()
    kept = {name: value for name, value in {**described, **stamp}.items() if name not in written}
    return {**kept, **settings.labels, **own}


def _one_line(text: str) -> str:
    return " ".join(text.split())[:2000]


def was_built_from(recipe: Recipe, image_labels: Mapping[str, str]) -> bool:
    """Whether an image with these labels was built from the recipe as it is now."""
    return image_labels.get(labels.INPUT) == input_hash(recipe)
