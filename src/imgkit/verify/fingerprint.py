"""One hash for everything that a verification of a recipe asserts."""

import dataclasses
import hashlib
import json
from typing import Any

from imgkit import checks, steps, vendors
from imgkit.config.embedded import RecipeFile
from imgkit.recipe.model import Recipe


def checks_hash(recipe: Recipe) -> str:
    """Comments, line numbers and keys left at their defaults do not count, so evidence outlives them."""
    asserted: dict[str, Any] = {
        "platform": recipe.platform.name if vendors.is_builtin(recipe.platform) else _essence(recipe.platform),
        "python": recipe.settings.python,
        "checks": [_essence(check) for check in recipe.checks],
        "hold": sorted(recipe.settings.hold),
        "entries": [
            [step.arch, getattr(step.action, "fingerprint", None) or _essence(step.action)]
            for step in recipe.steps
            if step.action.asserts
        ],
    }
    if recipe.settings.accept:
        asserted["accept"] = sorted({(each.rule, each.subject) for each in recipe.settings.accept})
    if recipe.settings.runs_on:
        asserted["runs_on"] = [_essence(each) for each in recipe.settings.runs_on]
    if (trial := _essence(recipe.settings.trial))[1]:
        asserted["trial"] = trial
    if plugins := _plugins(recipe):
        asserted["plugins"] = plugins
    return hashlib.sha256(json.dumps(asserted, sort_keys=True).encode()).hexdigest()


def plugin_rules() -> dict[str, str]:
    """The hash of the code of each rule that a plugin adds. No recipe names them, so machines may have others."""
    from imgkit.rules.builtin import RULES

    return {name: code for name in RULES if (code := RULES.code_hash(name))}


def _plugins(recipe: Recipe) -> list[str]:
    """The code of the plugins whose checks it names, or whose steps assert something."""
    hashes = {checks.KINDS.code_hash(check.test.kind) for check in recipe.checks}
    hashes |= {steps.KINDS.code_hash(step.action.kind) for step in recipe.steps if step.action.asserts}
    return sorted(hashes - {""})


def _essence(value: Any) -> Any:
    if isinstance(value, RecipeFile):
        return [value.name, hashlib.sha256(value.data).hexdigest()]
    if isinstance(value, tuple):
        return [_essence(item) for item in value]
    if not dataclasses.is_dataclass(value):
        return value
    written = {
        field.name: _essence(own)
        for field in dataclasses.fields(value)
        if field.name != "place" and (own := getattr(value, field.name)) != field.default and own != {}
    }
    return [getattr(value, "kind", ""), written]
