"""Brings lock files up to date."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from imgkit.base.errors import ReleaseError
from imgkit.engine.registries import registries_of
from imgkit.lock import lockfile
from imgkit.lock.upstream import Upstream
from imgkit.recipe.model import Recipe
from imgkit.recipe.pins import tracking


@dataclass(frozen=True)
class Pinned:
    """`before` is set for a pin that moved or was removed, and `error` for a target whose lock stays as it was."""

    target: str
    state: Literal["pinned", "kept", "moved", "removed", "failed"]
    name: str = ""
    pin: str | None = None
    before: str | None = None
    error: str = ""


def refresh(recipes: Sequence[Recipe], update: bool) -> list[Pinned]:
    """Pins what is not pinned, and with `update` everything again."""
    upstream = Upstream(registries_of(None))
    results = []
    for recipe in recipes:
        held = lockfile.read(recipe.project, recipe.name)
        old = held.variants.get(recipe.variant, lockfile.Entry())
        try:
            new = _entry(recipe, lockfile.Entry() if update else old, upstream)
        except ReleaseError as error:
            results.append(Pinned(recipe.target, "failed", error=str(error)))
            continue
        variants = {name: entry for name, entry in held.variants.items() if name in recipe.variants}
        lockfile.write(recipe.project, replace(held, variants=variants | {recipe.variant: new}))
        before, after = ({**entry.pins.bases, **entry.refs} for entry in (old, new))
        for name, pin in after.items():
            if before.get(name, pin) != pin:
                results.append(Pinned(recipe.target, "moved", name, pin, before[name]))
            else:
                results.append(Pinned(recipe.target, "kept" if name in before else "pinned", name, pin))
        results += [
            Pinned(recipe.target, "removed", name, None, pin) for name, pin in before.items() if name not in after
        ]
    return results


def _entry(recipe: Recipe, kept: lockfile.Entry, upstream: Upstream) -> lockfile.Entry:
    return lockfile.Entry(
        {name: kept.bases.get(name) or upstream.base(name) for name in lockfile.pinnable(recipe)[0]},
        {tracking(*each): kept.refs.get(tracking(*each)) or upstream.commit(*each) for each in recipe.tracked},
    )
