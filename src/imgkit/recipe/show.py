"""A resolved recipe as plain data, in the keys that it is written with."""

import dataclasses
from typing import Any, cast

from imgkit.checks.check import Check
from imgkit.config.build_context import LocalPath
from imgkit.config.decoding import keys_of
from imgkit.config.embedded import RecipeFile, RecipeTree
from imgkit.config.values import Json
from imgkit.recipe.keys import Command, Entrypoint, HealthCommand
from imgkit.recipe.model import Recipe
from imgkit.steps import Step


def show(recipe: Recipe) -> dict[str, Any]:
    *earlier, final = recipe.stages
    stages = {
        stage.name: {"from_stage" if stage.parent else "base": stage.parent or stage.base, "steps": _plain(stage.steps)}
        for stage in earlier
    }
    return {
        "name": recipe.name,
        "variant": recipe.variant,
        **({"matrix": dict(recipe.cell.values), "tag": recipe.cell.tag} if recipe.cell else {}),
        "platform": recipe.platform.name,
        **_plain(recipe.settings),
        **({"choices": _plain(recipe.choices)} if recipe.choices else {}),
        **({"stages": stages} if stages else {}),
        "steps": _plain(final.steps),
        "checks": _plain(recipe.checks),
        **({"not_rehearsed": [check.title for check in recipe.not_rehearsed]} if recipe.not_rehearsed else {}),
    }


def _plain(value: Any) -> Any:
    if isinstance(value, RecipeFile | RecipeTree | LocalPath):
        return value.name
    if value == HealthCommand(()):
        return "none"
    if isinstance(value, Json):
        return value.data
    if isinstance(value, Entrypoint | Command | HealthCommand):
        return _plain(getattr(value, "file", None) or value.argv)
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if not dataclasses.is_dataclass(value):
        return value
    written = {
        name: _plain(own)
        for name, field in keys_of(cast(Any, type(value))).items()
        if (own := getattr(value, field.name)) != field.default and own != {}
    }
    if isinstance(value, Step | Check):
        kind = value.action if isinstance(value, Step) else value.test
        return {kind.kind: _plain(kind), **written}
    return next(iter(written.values())) if getattr(value, "bare", False) else written
