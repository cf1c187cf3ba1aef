"""Gives a verified image its release tags. Each step can be repeated, and the tags come last."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from imgkit.base import ordering
from imgkit.base.errors import ReleaseError, UsageError
from imgkit.insight.changes import Change, compare
from imgkit.oci import index
from imgkit.oci.index import Contents
from imgkit.oci.reference import TAG, Reference
from imgkit.oci.registry import Registries, RemoteImage
from imgkit.recipe.model import Recipe
from imgkit.release import evidence, gate, naming, vouching
from imgkit.release import source as sources
from imgkit.release.case import Case, Released
from imgkit.release.cosign import PublicKey, Signer
from imgkit.release.options import ReleaseOptions
from imgkit.release.source import Sources
from imgkit.verify.report import Report

FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class Release:
    """`kept` has each moving tag that stays, with the newer version that it names. `changes` are since `previous`."""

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


def release(recipe: Recipe, options: ReleaseOptions) -> Release:
    options = naming.for_cell(recipe, options)
    repository = _destination(options)
    gate.refuse_rehearsal(recipe, {})
    registries, signer = Registries(), None if options.sign is None else Signer(options.sign)
    keys = [PublicKey.named(name) for name in options.public_keys]
    found = sources.find(recipe, options, registries)
    cases = [Case(recipe, options, candidate, keys, registries) for candidate in found.candidates]
    reports = [case.judge() for case in cases]
    if not options.images:
        gate.refuse_stale(recipe, found.candidates[0].image.labels)

    versioned = repository.tagged(options.version)
    existing = _same_or_absent(registries, versioned, found)
    kept = _kept(registries, repository, options)
    previous, changes = _since_previous(registries, repository, recipe, options.version, reports[0])
    published = existing or sources.foreseen(found, repository)
    if not options.dry_run:
        published = existing or sources.upload(found, repository, registries)
        # These bytes may have been there before, and failed on another machine.
        reports = [case.judge(case.among(published)) for case in cases]
        for case, report in zip(cases, reports, strict=True):
            case.store(published, report, signer)
            _record(registries, case.among(published), recipe, [report], options)
        if published.manifest.is_index:
            _record(registries, published, recipe, reports, options)
            if signer:
                images = (case.among(published) for case in cases)
                vouching.sign(registries, published, list(zip(images, reports, strict=True)), signer)
        # A long upload leaves time for another release to take the version, or to move a tag.
        if not _same_or_absent(registries, versioned, found):
            registries.set_tag(versioned, published.manifest)
        kept = _kept(registries, repository, options)
        for tag in (tag for tag in options.also if tag not in kept):
            registries.set_tag(repository.tagged(tag), published.manifest)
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
        previous=previous,
        changes=changes,
        source=", ".join(candidate.origin for candidate in found.candidates),
        images=tuple(case.released(published) for case in cases),
        signed=bool(signer) and not options.dry_run,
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
        if not re.fullmatch(TAG, tag, re.ASCII) or tag.startswith(("sha256-", "nightly", "candidate-")):
            raise UsageError(f"'{tag}' cannot be a release's tag", advice="Use letters, digits and . _ -, like 1.2.3.")
    if options.version in options.also:
        raise UsageError(f"'{options.version}' cannot be both the version and a moving tag")
    return repository


def _same_or_absent(registries: Registries, tag: Reference, found: Sources) -> Contents | None:
    """The same is these images and no other, however they were compressed or listed."""
    if not (there := index.read(registries, tag)):
        return None
    same = [[each.identity.is_same(own.image.identity) for each in there.images] for own in found.candidates]
    if not all(map(any, (*same, *zip(*same, strict=True)))):
        raise ReleaseError(
            f"refused: {tag} already names other bytes, {there.manifest.digest}", advice="Release under a new version."
        )
    index.refuse_mislabelled(there)
    return there


def _kept(registries: Registries, repository: Reference, options: ReleaseOptions) -> dict[str, str]:
    kept = {}
    for tag in options.also:
        current = registries.manifest(repository.tagged(tag))
        versions = evidence.released_as(registries, repository.at(current.digest)) if current else []
        if tag in versions:
            raise ReleaseError(f"refused: {repository.tagged(tag)} is a released version, which never moves")
        newest = max(versions, key=ordering.tag_key, default=options.version)
        if (
            ordering.compare(newest, options.version, "tag") > 0
            and options.version not in versions
            and not options.allow_older
        ):
            kept[tag] = newest
    return kept


def _record(
    registries: Registries,
    image: RemoteImage | Contents,
    recipe: Recipe,
    reports: Sequence[Report],
    options: ReleaseOptions,
) -> None:
    """Each image has a record of its own, and an index has one for them all."""
    report, skipped = max(reports, key=lambda each: each.created), _skipped(reports)
    record = {
        "format": FORMAT,
        "target": recipe.target,
        "version": options.version,
        "checks_hash": report.checks_hash,
        "verified": report.created,
        "allowed_skipped": skipped,
    }
    annotations = {evidence.VERSION: options.version, "imgkit.allow-skipped": str(bool(skipped)).lower()}
    evidence.attach(registries, image, evidence.RELEASE, json.dumps(record).encode(), annotations)


def _since_previous(
    registries: Registries, repository: Reference, recipe: Recipe, version: str, report: Report
) -> tuple[str | None, tuple[Change, ...]]:
    for tag in naming.before(recipe, version, registries.tags(repository))[:5]:
        image = registries.image(repository.tagged(tag), report.arch)
        if image and image.arch == report.arch and tag in evidence.released_as(registries, image.reference):
            reports = evidence.reports(registries, image)
            if reports and not any(naming.is_same_variant(recipe, each.target) for each in reports):
                continue
            stacks = [each.stack for each in reports if each.stack]
            return tag, tuple(compare(stacks[-1], report.stack) if stacks and report.stack else ())
    return None, ()
