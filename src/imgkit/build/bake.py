"""Targets as a bake file, for buildx's remote and Kubernetes builders."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from imgkit.base.errors import UsageError
from imgkit.build.arguments import changed, refuse_bad_arguments
from imgkit.lock import lockfile
from imgkit.recipe.model import Recipe
from imgkit.render.flavour import Flavour
from imgkit.render.renderer import render


def bake_file(
    recipes: Sequence[Recipe], arguments: Mapping[str, str], arch: str | None, network: str | None
) -> dict[str, Any]:
    refuse_bad_arguments(recipes, arguments)
    names = {recipe.tag: re.sub(r"[^\w-]", "_", recipe.target.replace(":", "-")) for recipe in recipes}
    if len(set(names.values()) - {"default"}) < len(names):
        raise UsageError(
            "two targets would have one name in the bake file, or one is named 'default'", advice="Rename one."
        )
    targets = {}
    for recipe in recipes:
        used = sorted({name for step in recipe.steps for name in step.secrets})
        made_here = {base: names.get(base if ":" in base else base + ":latest") for base in recipe.bases}
        target = {
            "dockerfile-inline": _literal(render(recipe, lockfile.pins(recipe), Flavour(mounts=True)).text),
            "context": _literal(os.path.relpath(recipe.context_top, recipe.project.here))
            if recipe.build_context
            else "",
            # The target's own tag is for an image that has passed.
            "tags": [f"{recipe.tag}-unverified"],
            "args": {name: _literal(value) for name, value in changed(recipe, arguments).items()},
            "contexts": {base.removesuffix(":latest"): f"target:{name}" for base, name in made_here.items() if name},
            "secret": [_literal(_secret(recipe, name)) for name in used],
            "platforms": [f"linux/{arch}"] if arch else [],
            "network": network,
        }
        targets[names[recipe.tag]] = {key: value for key, value in target.items() if value}
    return {"group": {"default": {"targets": list(targets)}}, "target": targets}


def _secret(recipe: Recipe, name: str) -> str:
    secret = recipe.settings.secrets[name]
    source = f"src={recipe.path.parent / os.path.expanduser(secret.file)}" if secret.file else f"env={secret.env}"
    return f"id={name},{source}"


def _literal(text: str) -> str:
    """Even in JSON, bake reads each string as an HCL template."""
    return re.sub(r"([$%])\{", r"\1\1{", text)
