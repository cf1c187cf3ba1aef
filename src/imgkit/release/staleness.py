"""Whether an image is the one that a build of a target would give now."""

import contextlib
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence

from imgkit.build.build_args import changed, flags
from imgkit.dockerfile.input_hash import input_hash, was_built_from
from imgkit.engine.client import Engine
from imgkit.engine.image import Image
from imgkit.image.history import REPACKED
from imgkit.lock import lockfile
from imgkit.recipe.model import Recipe
from imgkit.recipe.pins import Pins
from imgkit.registry import labels
from imgkit.registry.reference import Reference
from imgkit.util.errors import ReleaseError, UsageError
from imgkit.verify import base_image, history, store
from imgkit.verify.fingerprint import checks_hash
from imgkit.verify.report import Report

_ADVICE = "Build it again, or name the image with --image to release it as it is."


def refuse_stale(
    recipe: Recipe, engine: Engine, image: Image, build_args: Mapping[str, str], reports: Sequence[Report]
) -> None:
    """`reports` are the image's. No registry or git server is asked: only what `build` would find here counts."""
    if not was_built_from(recipe, image.labels):
        raise ReleaseError(f"refused: {recipe.tag} was not built from the recipe as it is now", advice=_ADVICE)
    if _has_later_step(engine.instructions(image)):
        cause = f"refused: {recipe.tag} was changed after its build, as by `docker commit`"
        raise ReleaseError(cause, advice=_ADVICE)
    pins, arguments = lockfile.pins(recipe), changed(recipe, build_args)
    if not _has_own_record(recipe, image.labels):
        if pins != Pins() or recipe.build_args or (recipe.own and recipe.own.arguments):
            cause = f"refused: imgkit did not build {recipe.tag}, so it does not say which pins and arguments it had"
            raise ReleaseError(cause, advice=_ADVICE)
        base = None if recipe.own else engine.find(recipe.base, image.arch)
        if base and base.layers != image.layers[: len(base.layers)]:
            raise ReleaseError(f"refused: {recipe.tag} is not built on today's {recipe.base}", advice=_ADVICE)
        return
    refuse_other_arguments(recipe, recipe.tag, image.labels, build_args)
    reasons = [
        *_moved_bases(recipe.on((image.arch, engine.arch), arguments), pins, engine, image),
        *_moved_refs(pins, image),
        *_moved_packages(recipe, pins, image, reports),
    ]
    if reasons:
        raise ReleaseError(f"refused: {recipe.tag} is out of date: {'; '.join(reasons)}", advice=_ADVICE)
    if Reference.parse(recipe.base).is_own and (base := engine.find(recipe.base, image.arch)):
        _refuse_parent(recipe, engine, base, build_args)


def _refuse_parent(recipe: Recipe, engine: Engine, base: Image, build_args: Mapping[str, str]) -> None:
    """A base that is one of the project's targets is part of the image, and its checks are run on it alone."""
    if not (parent := base_image.parent(recipe, base)):
        return
    reports = [each for each in store.reports(base.identity) if each.target == parent.target]
    asserted = checks_hash(parent)
    same = [each for each in reports if each.checks_hash == asserted]
    advice = (
        f"{recipe.target} is built on it. Run `imgkit build {parent.target} {recipe.target}`. "
        "Or name the image with --image to release it as it is."
    )
    try:
        refuse_stale(parent, engine, base, build_args, reports)
    except ReleaseError as error:
        raise ReleaseError(error.cause, advice=advice) from None
    if same and not history.standing(same).passed:
        raise ReleaseError(f"refused: {parent.tag} has failed its verification", advice=advice)


def refuse_other_target(recipe: Recipe, name: str, image_labels: Mapping[str, str]) -> None:
    """Cells and variants have much the same checks, so one's image easily passes as another's."""
    built_as = image_labels.get(labels.TARGET, recipe.target)
    # What `docker build` makes of a user's own Dockerfile has the labels of its base.
    may_inherit = recipe.own and built_as.partition(":")[0] != recipe.name
    if built_as != recipe.target and not (recipe.only_checks or may_inherit or _is_current(recipe, image_labels)):
        raise ReleaseError(
            f"refused: {name} was built as {built_as}, and not as {recipe.target}",
            advice=f"Release it as {built_as}, or name an image of {recipe.target}.",
        )


def differences(recipe: Recipe, name: str, image_labels: Mapping[str, str]) -> list[str]:
    """What a user who names an image may not expect of it."""
    if recipe.only_checks or _is_current(recipe, image_labels) is not False:
        return []
    return [f"{name} was not built from the recipe as it is now"]


def _is_current(recipe: Recipe, image_labels: Mapping[str, str]) -> bool | None:
    """None on a host that lacks the build's files."""
    with contextlib.suppress(UsageError):
        return image_labels.get(labels.INPUT) == input_hash(recipe, target=image_labels.get(labels.TARGET, ""))
    return None


def refuse_other_arguments(
    recipe: Recipe, name: str, image_labels: Mapping[str, str], build_args: Mapping[str, str]
) -> None:
    had, wanted = labels.table(image_labels, labels.ARGUMENTS), changed(recipe, build_args)
    if had != wanted:
        raise ReleaseError(
            f"refused: {name} was built with {_flags(had)}, and this release is for {_flags(wanted)}",
            advice="Build it again, or give `release` the same --build-arg as `build`.",
        )


def _has_later_step(instructions: Sequence[str]) -> bool:
    """An image that is made from another inherits its labels. imgkit's Dockerfiles end with theirs."""
    instructions = [each for each in instructions if not each.startswith(REPACKED)]
    last_labels = itertools.takewhile(re.compile(r"(/bin/sh -c #\(nop\) +)?LABEL ").match, reversed(instructions))
    return any(labels.INPUT in each for each in instructions) and not any(labels.INPUT in each for each in last_labels)


def _flags(arguments: Mapping[str, str]) -> str:
    return " ".join(flags(arguments)) or "the default arguments"


def _has_own_record(recipe: Recipe, image_labels: Mapping[str, str]) -> bool:
    """An image from the portable Dockerfile has none, or has inherited its base's."""
    recorded_for = labels.table(image_labels, labels.BASE).get("target", recipe.target)
    return labels.RESOLVED in image_labels and recorded_for == recipe.target


def _moved_bases(recipe: Recipe, pins: Pins, engine: Engine, image: Image) -> Iterator[str]:
    """The lock decides, and else the image that has the base's name in the engine."""
    had, locked = labels.resolved(image.labels), lockfile.entry_of(recipe).bases
    for name in (name for name in recipe.bases if "@" not in name):
        arch, digests = recipe.arch_of(name, image.arch), list[str | None]()
        if name in pins.bases:
            digests += [pins.bases[name], locked[name].arch.get(arch)]
        if (base := engine.find(pins.base(name), arch)) and base.arch == arch:
            digests += [*base.identity.digests, *(Reference.parse(each).digest for each in base.digests)]
        if digests and (old := had.get(name, "unknown")) not in digests:
            where = "lock" if name in pins.bases else "engine"
            yield f"its base {name} was {old[:19]}, and the {where} now has {str(digests[0])[:19]}"


def _moved_refs(pins: Pins, image: Image) -> Iterator[str]:
    had = labels.resolved(image.labels)
    for name, commit in pins.refs.items():
        if (old := had.get(name, "unknown")) != commit:
            yield f"its ref {name} was {old[:12]}, and the lock now has {commit[:12]}"


def _moved_packages(recipe: Recipe, pins: Pins, image: Image, reports: Sequence[Report]) -> Iterator[str]:
    """For an image of imgkit 0.2, which has no label for its pins, the reports that held it to them tell."""
    held = [lockfile.packages_hash(each.packages) for each in reports if each.passed and each.packages]
    had = image.labels.get(labels.PACKAGES, held[-1] if held else "")
    if had != lockfile.packages_hash(lockfile.packages_for(recipe, pins, image.arch)):
        yield "it was not built with the package pins that the lock now has"
