"""Gives verified images their release tags. Each step can be repeated, and the tags come last."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from imgkit.engine.registries import registries_of
from imgkit.facts.size import Pull
from imgkit.inspection.stack_diff import Change
from imgkit.recipe.model import Recipe
from imgkit.registry import index
from imgkit.registry.client import Registries, RemoteImage
from imgkit.registry.errors import HiddenError
from imgkit.registry.index import Contents
from imgkit.registry.reference import TAG, Reference
from imgkit.release import attest, evidence, gate, previous, records, sources, tags, version_tag
from imgkit.release.candidate import Case, Released
from imgkit.release.cosign import PublicKey, Signer
from imgkit.release.floating_tags import FloatingTags
from imgkit.release.layer_check import LayerCheck
from imgkit.release.options import NOT_A_VERSION, ReleaseOptions
from imgkit.release.sources import Sources
from imgkit.release.tags import for_cell
from imgkit.util.errors import ReleaseError, UsageError
from imgkit.util.progress import Progress
from imgkit.verify.report import Report


@dataclass(frozen=True, kw_only=True)
class Release:
    """`kept` has each moving tag that stays, with the newer version that it names. `changes` are since `previous`.

    `from_record` says that it rests on the checks that this version was released with, and not on today's.
    `untried` says why an image's command has not been seen to run. `pull` is for a node that has `previous`.
    `warnings` say where the image or its verification differs from the recipe.
    """

    target: str
    version: str
    repository: str
    digest: str | None
    dry_run: bool
    already_released: bool
    tags: tuple[str, ...]
    kept: dict[str, str] = field(default_factory=dict)
    skipped: tuple[str, ...] = ()
    previous: str | None = None
    changes: tuple[Change, ...] = ()
    source: str = ""
    images: tuple[Released, ...] = ()
    signed: bool = False
    from_record: bool = False
    untried: tuple[str, ...] = ()
    pull: Pull | None = None
    warnings: tuple[str, ...] = ()


def release(recipe: Recipe, options: ReleaseOptions, progress: Progress | None = None) -> Release:
    options = for_cell(recipe, options)
    repository = _destination(options)
    gate.refuse_rehearsal(recipe, {})
    context = options.context or recipe.settings.context
    registries = registries_of(context, progress)
    layers = LayerCheck(registries, context)
    signer = None if options.sign is None else Signer(options.sign)
    keys = [PublicKey.named(name) for name in options.public_keys]
    found = sources.find(recipe, options, registries)
    cases = [Case(recipe, options, candidate, keys, registries, layers) for candidate in found.candidates]
    reports = [case.judge() for case in cases]
    for case, candidate in zip(cases, found.candidates, strict=True):
        case.refuse_other_input()
        if isinstance(candidate.held, RemoteImage):
            layers.confirm(candidate.held)

    versioned, moving = repository.tagged(options.version), FloatingTags(registries, repository, options)
    existing, kept, before = None, dict[str, str](), None
    try:
        if existing := _same_or_absent(registries, versioned, found):
            reports = [case.judge(case.among(existing)) for case in cases]
        kept = moving.kept()
        before = previous.release_before(registries, repository, recipe, options.version, reports[0].arch)
    except HiddenError as error:  # All that decides is asked again once the repository surely exists.
        registries.progress.note(f"{repository} is taken to be new, since {error.cause}")
    for mismatch in filter(None, map(layers.mismatch, existing.images if existing else ())):
        raise ReleaseError(
            f"refused: {versioned} already names other bytes, which were never verified: {mismatch}",
            advice="Delete that tag, and release under a new version.",
        )
    changes = before.changes_to(reports[0]) if before else ()
    if not existing and not options.allow_large_pull:
        for candidate, report in zip(found.candidates, reports, strict=True):
            previous.refuse_large_pull(registries, repository, recipe, options.version, candidate, report)
    published = existing or sources.foreseen(found, repository)
    if not options.dry_run:
        published = existing or sources.upload(found, repository, registries, layers)
        images = [case.among(published) for case in cases]
        # The registry's answer to this shows whether it has lists of evidence, which it then may not withhold.
        for image, report in zip(images, reports, strict=True):
            evidence.store_report(registries, image, layers.bind(report, image))
        # These bytes may have been there before, and failed on another machine; or have failed during the upload.
        reports = [layers.bind(case.judge(image), image) for case, image in zip(cases, images, strict=True)]
        for case, report in zip(cases, reports, strict=True):
            case.store(published, report, signer)
            _record(registries, case.among(published), recipe, [report], options)
        if published.manifest.is_index:
            _record(registries, published, recipe, reports, options)
            if signer:
                attest.sign(registries, published, list(zip(images, reports, strict=True)), signer)
        if registries.digest(versioned) != published.manifest.digest:
            version_tag.take(registries, versioned, published.manifest)
        kept = moving.move(published.manifest)
    new = cases[0].among(published) if published and not options.dry_run else found.candidates[0].held
    return Release(
        target=recipe.target,
        version=options.version,
        repository=str(repository),
        digest=published.manifest.digest if published else None,
        dry_run=options.dry_run,
        already_released=bool(existing),
        tags=tuple(str(repository.tagged(tag)) for tag in (options.version, *options.also) if tag not in kept),
        kept=kept,
        skipped=_skipped(reports),
        previous=before.version if before else None,
        pull=previous.pull(registries, before.image, new, changes) if before else None,
        changes=changes,
        source=", ".join(candidate.origin for candidate in found.candidates),
        images=tuple(case.released(published) for case in cases),
        signed=bool(signer) and not options.dry_run,
        from_record=any(case.from_record for case in cases),
        untried=tuple(dict.fromkeys(report.untried for report in reports if report.untried)),
        warnings=tuple(dict.fromkeys(text for each in map(Case.warnings, cases, reports) for text in each)),
    )


def _skipped(reports: Sequence[Report]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(result.name for report in reports for result in report.having("skipped")))


def _destination(options: ReleaseOptions) -> Reference:
    repository = Reference.parse(options.repository)
    if repository.tag or repository.digest:
        raise UsageError(
            f"--to names a repository, and {repository} has a tag or digest", advice="--version gives the tag."
        )
    for tag in (options.version, *options.also):
        if tag.startswith(NOT_A_VERSION):
            advice = f"imgkit keeps those that begin with {' or '.join(NOT_A_VERSION)} for itself."
            raise UsageError(f"'{tag}' cannot be a release's tag", advice=advice)
        if not re.fullmatch(TAG, tag, re.ASCII):
            raise UsageError(f"'{tag}' cannot be a release's tag", advice="Use letters, digits and . _ -, like 1.2.3.")
    if options.version == "latest":
        raise UsageError("a version never moves, so it cannot be 'latest'", advice="Give that tag to --also.")
    if options.version in options.also:
        raise UsageError(f"'{options.version}' cannot be both the version and a moving tag")
    return repository


def _same_or_absent(registries: Registries, tag: Reference, found: Sources) -> Contents | None:
    """The same is these images and no other, however they were compressed or listed."""
    if not (there := index.read(registries, tag)):
        return None
    same = [[each.identity.is_same(own.image.identity) for each in there.images] for own in found.candidates]
    if not all(map(any, (*same, *zip(*same, strict=True)))):
        raise version_tag.taken(tag, there.manifest.digest)
    index.refuse_mislabelled(there)
    return there


def _record(
    registries: Registries,
    image: RemoteImage | Contents,
    recipe: Recipe,
    reports: Sequence[Report],
    options: ReleaseOptions,
) -> None:
    """Each image has a record of its own, and an index has one for them all."""
    report = max(reports, key=lambda each: each.created)
    record = records.Record(
        target=recipe.target,
        version=options.version,
        checks_hash=report.checks_hash,
        verified=report.created,
        allowed_skipped=_skipped(reports),
    )
    records.store(registries, image, record, options.also)


def release_cells(
    recipes: Sequence[Recipe], options: ReleaseOptions, progress: Progress | None = None
) -> list[Release]:
    """Every cell is judged before any tag is set. Each adds its own tag to those in `options`, the image's too."""
    _refuse_what_would_collide(recipes, options)
    wanted = [(recipe, _with_ending(options, tags.ending(recipe))) for recipe in recipes]
    tried, refusals = [], []
    for recipe, own in wanted:
        try:
            tried.append(release(recipe, replace(own, dry_run=True)))
        except ReleaseError as error:
            refusals.append(f"{recipe.target}: {error}")
    if refusals:
        raise ReleaseError("\n".join(refusals), advice="No cell was released.")
    return tried if options.dry_run else [release(recipe, own, progress) for recipe, own in wanted]


def _with_ending(options: ReleaseOptions, ending: str) -> ReleaseOptions:
    also, images = (tuple(each + ending for each in names) for names in (options.also, options.images))
    return replace(options, version=options.version + ending, also=also, image=images)


def _refuse_what_would_collide(recipes: Sequence[Recipe], options: ReleaseOptions) -> None:
    if not recipes:
        raise UsageError("that names only rehearsals, which cannot be released")
    for recipe in recipes:
        if not recipe.cell or recipe.name != recipes[0].name:
            cause = f"only the cells of one matrix can be released together, and {recipe.target} is not one of them"
            raise UsageError(cause, advice="Release it on its own.")
    for image in options.images:
        if (reference := Reference.parse(image)).digest or not reference.tag:
            advice = f"Give a tag such as {reference.repository}:nightly, to which each cell adds its own."
            raise UsageError(f"--image {image} cannot name an image for each cell", advice=advice)
