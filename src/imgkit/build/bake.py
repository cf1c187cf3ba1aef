"""Targets as a bake file, for buildx's remote and Kubernetes builders."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from imgkit.build.build_args import changed, refuse_bad_arguments
from imgkit.config import dockerignore
from imgkit.dockerfile.options import RenderOptions
from imgkit.dockerfile.renderer import render
from imgkit.lock import lockfile
from imgkit.recipe.model import Recipe
from imgkit.util.errors import UsageError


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
        made_here = {base: names.get(tag) for base, tag in recipe.base_tags.items()}
        target = {
            **{key: _literal(value) for key, value in _input(recipe, changed(recipe, arguments)).items()},
            # The target's own tag is for an image that has passed.
            "tags": [f"{recipe.tag}-unverified"],
            "args": {name: _literal(value) for name, value in changed(recipe, arguments).items()},
            "contexts": {base.removesuffix(":latest"): f"target:{name}" for base, name in made_here.items() if name},
            "secret": [_literal(_secret(recipe, *each)) for each in recipe.secret_ids.items()],
            "platforms": [f"linux/{arch}"] if arch else [],
            "network": network,
        }
        targets[names[recipe.tag]] = {key: value for key, value in target.items() if value}
    return {"group": {"default": {"targets": list(targets)}}, "target": targets}


def _input(recipe: Recipe, arguments: Mapping[str, str]) -> dict[str, str]:
    """The Dockerfile and its context. Paths start at the current folder, as they do for bake."""
    pins, context, recipe = lockfile.pins(recipe), recipe.build_context, recipe.on(None, arguments)
    where = {"context": os.path.relpath(context.top, recipe.project.here)} if context else {}
    if not context or not context.has_own_ignore_file:
        return {"dockerfile-inline": render(recipe, pins, RenderOptions(mounts=True)).text, **where}
    # Only a Dockerfile that is a file can have an ignore file beside it.
    file = recipe.project.root / recipe.committed_as
    is_there = file.is_file() and file.with_name(file.name + dockerignore.NAME).is_file()
    if not is_there or file.read_text() != render(recipe, pins).text or any(step.secrets for step in recipe.steps):
        raise UsageError(
            f"for {context.ignore_file.name} to apply, bake needs this very image in {recipe.committed_as}",
            advice=f"Run `imgkit render {recipe.target}`. "
            f"For other bases, or steps with secrets, use {dockerignore.NAME}.",
        )
    return {"dockerfile": os.path.relpath(file, context.top), **where}


def _secret(recipe: Recipe, mounted_as: str, name: str) -> str:
    secret = recipe.settings.secrets[name]
    source = f"src={recipe.path.parent / os.path.expanduser(secret.file)}" if secret.file else f"env={secret.env}"
    return f"id={mounted_as},{source}"


def _literal(text: str) -> str:
    """Even in JSON, bake reads each string as an HCL template."""
    return re.sub(r"([$%])\{", r"\1\1{", text)
