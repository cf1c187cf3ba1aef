"""Whether a target needs a rebuild, from what its registry holds. No image is pulled, and no state is kept."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta, timezone

from imgkit.build import package_index
from imgkit.build.build_args import changed
from imgkit.dockerfile.input_hash import was_built_from
from imgkit.engine.registries import registries_of
from imgkit.lock import lockfile, ranges
from imgkit.lock.upstream import Upstream
from imgkit.recipe.model import Recipe
from imgkit.recipe.pins import Pins, StepPins, tracking
from imgkit.registry import artifacts, labels
from imgkit.registry.client import Registries, RemoteImage
from imgkit.registry.errors import HiddenError
from imgkit.registry.reference import Reference
from imgkit.release import evidence
from imgkit.release.tags import Places
from imgkit.util.errors import ImgkitError, ReleaseError
from imgkit.util.progress import Progress
from imgkit.verify.fingerprint import checks_hash

_SHOWN = 10


def _package_reasons(
    recipe: Recipe,
    arch: str,
    reports: Sequence[Sequence[StepPins]],
    locked: Sequence[StepPins],
    known: Sequence[StepPins],
) -> list[str]:
    """`reports` has the pins that the last image was verified with. Without `locked` ones, the index decides."""
    if not reports:
        return ["the last image was built with no package pins"] if recipe.installers(arch) else []
    if locked:
        return _few(_moved_in_the_lock(locked, reports[-1]))
    return _few(_newer_on_the_index(recipe, arch, reports[-1], [*known, *(each for own in reports for each in own)]))


def _moved_in_the_lock(locked: Sequence[StepPins], built: Sequence[StepPins]) -> list[str]:
    was = {each.key: each.versions for each in built}
    return [
        _lock_change(name, old.get(name), each.versions.get(name))
        for each in locked
        if (old := was.get(each.key)) is not None
        for name in sorted(old.keys() | each.versions.keys())
        if old.get(name) != each.versions.get(name)
    ]


def _lock_change(package: str, old: str | None, new: str | None) -> str:
    if old and new:
        return f"the lock changed {package} from {old} to {new}"
    return f"the lock added {package} {new}" if new else f"the lock removed {package} {old}"


def _newer_on_the_index(recipe: Recipe, arch: str, built: Sequence[StepPins], known: Sequence[StepPins]) -> list[str]:
    """`known` may have learnt later than `built` that a release is out of a package's reach."""
    steps, found = recipe.installers(arch), []
    for pins in (each for each in built if each.key in steps and not each.files):
        alike = [each for each in known if (each.key, each.versions) == (pins.key, pins.versions)]
        pins = ranges.narrowed(pins, [bound for each in alike for bound in each.allowed.items()])
        offered = package_index.offered(recipe, steps[pins.key], pins, pins.versions)
        if not offered and not all(ranges.is_fixed(pins, name) for name in pins.versions):
            raise ReleaseError(
                f"pip's index on this host has none of the packages of '{pins.step}'",
                place=steps[pins.key].place,
                advice="Check the login, name the index in the step or the site's settings, or use --locked.",
            )
        found += [
            f"the package {name} has a newer release: {pins.versions[name]} -> {releases[-1]}"
            for name, releases in sorted(ranges.newer(pins, offered).items())
        ]
    return found


def _few(lines: list[str]) -> list[str]:
    lines = list(dict.fromkeys(lines))
    return lines if len(lines) <= _SHOWN + 1 else [*lines[:_SHOWN], f"and {len(lines) - _SHOWN} more packages"]


@dataclass(frozen=True)
class PlanOptions:
    """Images are `prefix`/NAME[-VARIANT]. With `locked`, the lock files decide instead of today's tags and refs."""

    prefix: str
    max_age: timedelta | None = None
    locked: bool = False
    build_args: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Decision:
    """With neither `reasons` nor `error`, the last image is current. That is `tag` in `repository`."""

    target: str
    arch: str
    repository: str
    reasons: tuple[str, ...] = ()
    error: str = ""
    exit_code: int = 0
    tag: str = ""


@dataclass(frozen=True)
class Findings:
    """`own_bases` has the last nightly image of each base that is another target.

    With `resolves`, today's versions of the Python packages are still to be added to `pins`.
    """

    reasons: list[str]
    pins: Pins
    last: RemoteImage | None
    own_bases: dict[str, RemoteImage]
    too_old: bool
    resolves: bool


def plan(
    recipes: Sequence[Recipe], options: PlanOptions, arch: str, progress: Progress | None = None
) -> list[Decision]:
    places = Places(recipes, options.prefix)
    upstream = Upstream(registries_of(None, progress))
    decisions = []
    for recipe in recipes:
        nightly = places.of(recipe).tag(arch)
        decision = Decision(recipe.target, arch, str(nightly.repository), tag=nightly.version)
        try:
            decisions.append(replace(decision, reasons=tuple(examine(recipe, options, places, arch, upstream).reasons)))
        except ImgkitError as error:
            decisions.append(replace(decision, error=str(error), exit_code=error.exit_code))
    return _with_dependants(recipes, decisions)


def _with_dependants(recipes: Sequence[Recipe], decisions: list[Decision]) -> list[Decision]:
    while True:
        due = {recipe.tag: recipe.target for recipe, each in zip(recipes, decisions, strict=True) if each.reasons}
        settled = list(decisions)
        for number, recipe in enumerate(recipes):
            bases = [due[tag] for tag in recipe.base_tags.values() if tag in due]
            if bases and not decisions[number].reasons and not decisions[number].error:
                decisions[number] = replace(decisions[number], reasons=(f"its base {bases[0]} is to be rebuilt",))
        if settled == decisions:
            return decisions


def examine(recipe: Recipe, options: PlanOptions, places: Places, arch: str, upstream: Upstream) -> Findings:
    registries = upstream.registries
    locked = lockfile.pins(recipe) if options.locked else Pins()
    pinned = lockfile.packages_for(recipe, locked, arch)
    followed = {} if options.locked else lockfile.entry_of(recipe).packages
    own_bases, reasons = {}, []
    needed = recipe.on((arch, arch), changed(recipe, options.build_args)).bases
    bases = {}
    for name in needed:
        base = Reference.parse(name)
        if not base.is_own:
            bases[name] = upstream.digest(locked.base(name))
            continue
        published = places.of_base(base).tag(arch)
        if image := _published(registries, published, arch):
            own_bases[name] = image
        else:
            reasons.append(f"its base {name} is not published as {published}")
    refs = {tracking(*each): locked.commit(*each) or upstream.commit(*each) for each in recipe.tracked}
    last = _published(registries, places.of(recipe).tag(arch), arch)
    pins = Pins(bases, refs, locked.packages)
    if not last:
        return Findings(["it was never built"], pins, None, own_bases, False, bool(followed))

    was = labels.resolved(last.labels)
    if not was_built_from(recipe, last.labels):
        reasons.append("the recipe or one of its files changed")
    elif not _has_passed(registries, last, checks_hash(recipe)):
        reasons.append("the last image has not passed today's checks")
    if last.labels.get(labels.ARGUMENTS, "{}") != json.dumps(changed(recipe, options.build_args), sort_keys=True):
        reasons.append("the build arguments changed")
    moved = {
        name: digest
        for name, digest in bases.items()
        if name in was and _has_moved(name, was[name], digest, arch, upstream)
    }
    own = {name: image.identity for name, image in own_bases.items() if name in was}
    moved |= {name: identity.key for name, identity in own.items() if was[name] not in identity.digests}
    reasons += [f"the base {name} moved from {was[name][:19]} to {digest[:19]}" for name, digest in moved.items()]
    reasons += [
        f"the ref {name} moved from {was[name][:12]} to {commit[:12]}"
        for name, commit in refs.items()
        if was.get(name, commit) != commit
    ]
    if pinned or followed:
        reports = [each.packages for each in evidence.reports(registries, last) if each.packages]
        reasons += _package_reasons(recipe, arch, reports, pinned, followed.get(arch, ()))
    too_old = options.max_age is not None and _age(last) > options.max_age
    reasons += (
        [f"the last image, of {last.labels.get(labels.OCI + 'created')}, is older than --max-age"] if too_old else []
    )
    is_watched = options.locked or options.max_age is not None or followed
    if not (reasons or is_watched) and any(each.loose for step in recipe.steps for each in step.action.pip_commands):
        advice = "To rebuild when one has a newer release, run `imgkit lock --packages`."
        registries.progress.note(f"{recipe.target}: its Python packages are not watched. {advice}")
    return Findings(reasons, pins, last, own_bases, too_old, bool(followed))


def _published(registries: Registries, reference: Reference, arch: str) -> RemoteImage | None:
    try:
        return registries.image(reference, arch)
    except HiddenError as error:  # at worst, it is built for nothing
        registries.progress.note(f"{reference.repository} is taken to be new, since {error.cause}")
        return None


def _has_passed(registries: Registries, image: RemoteImage, checks: str) -> bool:
    try:
        notes = [each.annotations for each in artifacts.listed(registries, image.reference, evidence.REPORT)]
    except HiddenError:
        return False
    return any(note.get(evidence.CHECKS) == checks and note.get(evidence.PASSED) == "true" for note in notes)


def _has_moved(name: str, before: str, now: str, arch: str, upstream: Upstream) -> bool:
    """An index also changes when only another architecture's image does."""
    if before == now:
        return False
    try:
        old, new = (upstream.base(str(Reference.parse(name).at(digest))) for digest in (before, now))
    except ReleaseError:
        return True
    return old.arch.get(arch, before) != new.arch.get(arch, now)


def _age(image: RemoteImage) -> timedelta:
    try:
        return datetime.now(timezone.utc) - datetime.strptime(
            image.labels[labels.OCI + "created"], "%Y-%m-%dT%H:%M:%S%z"
        )
    except (KeyError, ValueError):
        return timedelta.max
