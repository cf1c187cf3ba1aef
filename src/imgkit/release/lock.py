"""Brings lock files up to date."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from imgkit.build.build_args import refuse_bad_arguments
from imgkit.build.options import BuildOptions
from imgkit.build.package_pins import Resolver
from imgkit.engine.client import Engines
from imgkit.engine.registries import registries_of
from imgkit.guest.support import canonical
from imgkit.lock import floating, lockfile
from imgkit.lock.lockfile import Entry
from imgkit.lock.upstream import Upstream
from imgkit.recipe.model import Recipe
from imgkit.recipe.pins import StepPins, tracking
from imgkit.util.errors import ImgkitError, UsageError, suggest
from imgkit.util.progress import Progress


@dataclass(frozen=True)
class LockOptions:
    """With `packages` of None, a target that has package pins keeps them up to date, and no other gets any."""

    update: bool = False
    packages: bool | None = None
    update_packages: tuple[str, ...] = ()
    building: BuildOptions = field(default_factory=BuildOptions)


@dataclass(frozen=True)
class Pinned:
    """`before` is set for a pin that moved or was removed, and `error` for a target whose lock stays as it was.

    `step` and `arch` are set for a Python package.
    """

    target: str
    state: Literal["pinned", "kept", "moved", "removed", "failed"]
    name: str = ""
    pin: str | None = None
    before: str | None = None
    error: str = ""
    step: str = ""
    arch: str = ""
    exit_code: int = 0


def refresh(recipes: Sequence[Recipe], options: LockOptions, progress: Progress) -> list[Pinned]:
    """Pins what is not pinned, and with `update` everything again."""
    refuse_bad_arguments(recipes, options.building.build_args)
    _refuse_unknown_packages(recipes, options.update_packages)
    upstream, engines = Upstream(registries_of(None)), Engines()
    results, told = list[Pinned](), set[floating.Floating]()
    for recipe in recipes:
        old = lockfile.entry_of(recipe)
        try:
            new = _bases_and_refs(recipe, Entry() if options.update else old, upstream)
            new = replace(new, packages=_packages(recipe, old, new, options, engines, progress))
        except ImgkitError as error:
            results.append(Pinned(recipe.target, "failed", error=str(error), exit_code=error.exit_code))
            continue
        lockfile.store(recipe, new)
        for place, message in (*floating.in_steps(recipe, new), *floating.system_packages(recipe)):
            if (place, message) not in told:
                progress.note(f"still floats, at {place}: {message}")
            told.add((place, message))
        results += _changes(recipe.target, *({**entry.pins.bases, **entry.refs} for entry in (old, new)))
        for arch in sorted({*old.packages, *new.packages}):
            results += _package_changes(recipe.target, arch, old.packages.get(arch, ()), new.packages.get(arch, ()))
    return results


def _refuse_unknown_packages(recipes: Sequence[Recipe], names: Sequence[str]) -> None:
    locked = (steps for recipe in recipes if names for steps in lockfile.entry_of(recipe).packages.values())
    known = {canonical(name) for steps in locked for step in steps for name in step.versions}
    for name in (name for name in names if canonical(name) not in known):
        raise UsageError(f"the lock has no package named '{name}'", advice=suggest(name, known))


def _bases_and_refs(recipe: Recipe, kept: Entry, upstream: Upstream) -> Entry:
    return Entry(
        {name: kept.bases.get(name) or upstream.base(name) for name in lockfile.pinnable(recipe)[0]},
        {tracking(*each): kept.refs.get(tracking(*each)) or upstream.commit(*each) for each in recipe.tracked},
    )


def _packages(
    recipe: Recipe, old: Entry, new: Entry, options: LockOptions, engines: Engines, progress: Progress
) -> dict[str, tuple[StepPins, ...]]:
    if not (bool(old.packages) if options.packages is None else options.packages) or not recipe.installers():
        return {}
    has_moved = old.pins != new.pins
    is_asked = options.packages or options.update or options.update_packages
    if not (is_asked or has_moved or lockfile.stale_packages(recipe, old)):
        return old.packages
    engine = engines.get(options.building.context or recipe.settings.context)
    resolver = Resolver(engine, recipe, new.pins, options.building, progress)
    held = () if options.update else old.packages.get(resolver.arch, ())
    packages = old.packages | {resolver.arch: resolver.resolve(held, set(map(canonical, options.update_packages)))}
    progress.finish(recipe.target, "resolved", True)
    stale = lockfile.stale_packages(recipe, replace(new, packages=packages))
    for arch in packages.keys() - {resolver.arch}:
        if arch in stale or has_moved or options.update or options.update_packages:
            progress.note(f"{recipe.target} keeps its old packages for {arch}; run this again with --arch {arch}")
    return packages


def _changes(target: str, before: Mapping[str, str], after: Mapping[str, str]) -> Iterator[Pinned]:
    for name, pin in after.items():
        if before.get(name, pin) != pin:
            yield Pinned(target, "moved", name, pin, before[name])
        else:
            yield Pinned(target, "kept" if name in before else "pinned", name, pin)
    yield from (Pinned(target, "removed", name, None, pin) for name, pin in before.items() if name not in after)


def _package_changes(target: str, arch: str, old: Sequence[StepPins], new: Sequence[StepPins]) -> Iterator[Pinned]:
    """A step that was edited has a new key, so its packages are compared with those of the steps that are gone."""
    before, keys = {each.key: each.versions for each in old}, {each.key for each in new}
    gone = [each for each in old if each.key not in keys]
    left = {name: version for each in gone for name, version in each.versions.items()}
    for each in new:
        was = before.get(each.key) or {name: left.pop(name) for name in each.versions if name in left}
        yield from (replace(one, step=each.step, arch=arch) for one in _changes(target, was, each.versions))
    for each in gone:
        was = {name: left.pop(name) for name in each.versions if name in left}
        yield from (replace(one, step=each.step, arch=arch) for one in _changes(target, was, {}))
