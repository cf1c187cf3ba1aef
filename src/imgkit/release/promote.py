"""Gives a verified image its release tags. Each step can be repeated, and the tags come last."""

import json
import re
from dataclasses import dataclass, field, replace

from imgkit.base import ordering
from imgkit.base.errors import ReleaseError, UsageError
from imgkit.engine.image import Image
from imgkit.insight.changes import Change, compare
from imgkit.oci.reference import TAG, Reference
from imgkit.oci.registry import Registries, RemoteImage
from imgkit.recipe.model import Recipe
from imgkit.release import evidence, gate
from imgkit.release import source as sources
from imgkit.release.options import ReleaseOptions
from imgkit.release.pushing import push
from imgkit.release.source import Local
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


def release(recipe: Recipe, options: ReleaseOptions) -> Release:
    repository = _destination(options)
    gate.refuse_rehearsal(recipe, {})
    registries = Registries()
    source = sources.find(recipe, options, registries)
    image = source.image if isinstance(source, Local) else source
    gate.refuse_rehearsal(recipe, image.labels)
    reports = sources.reports(source, recipe.target, registries)
    name = str(source.reference) if isinstance(source, RemoteImage) else options.image or recipe.tag
    report = gate.judge(recipe, name, reports, options.allow_skipped)
    if not options.image:
        gate.refuse_stale(recipe, image.labels)

    versioned = repository.tagged(options.version)
    existing = _same_or_absent(registries, versioned, image)
    kept = _kept(registries, repository, options)
    previous, changes = _since_previous(registries, repository, options.version, report)
    published = existing or (source if isinstance(source, RemoteImage) else None)
    if not options.dry_run:
        published = existing or _upload(source, repository, registries)
        # These bytes may have been there before, and failed on another machine.
        report = gate.judge(recipe, name, reports + evidence.reports(registries, published), options.allow_skipped)
        _record(registries, published, recipe, report, options)
        # A long upload leaves time for another release to take the version, or to move a tag.
        if not _same_or_absent(registries, versioned, image):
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
        skipped=tuple(result.name for result in report.having("skipped")),
        previous=previous,
        changes=changes,
        source=f"the engine's {source.image.id[7:19]}" if isinstance(source, Local) else name,
    )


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


def _same_or_absent(registries: Registries, tag: Reference, image: Image | RemoteImage) -> RemoteImage | None:
    if not (manifest := registries.manifest(tag)):
        return None
    found = registries.image(tag.at(manifest.digest), image.arch)
    if not found or not found.identity.is_same(image.identity):
        raise ReleaseError(
            f"refused: {tag} already names other bytes, {manifest.digest}", advice="Release under a new version."
        )
    return found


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


def _upload(source: Local | RemoteImage, repository: Reference, registries: Registries) -> RemoteImage:
    if isinstance(source, Local):  # an engine can push to a tag only
        candidate = repository.tagged(f"candidate-{source.image.identity.key[7:19]}")
        return push(source.engine, source.image, candidate, registries)
    registries.copy(source.reference, source.manifest, repository)
    return replace(source, reference=repository.at(source.manifest.digest))


def _record(
    registries: Registries, image: RemoteImage, recipe: Recipe, report: Report, options: ReleaseOptions
) -> None:
    evidence.store_report(registries, image, report)
    skipped = [result.name for result in report.having("skipped")]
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
    registries: Registries, repository: Reference, version: str, report: Report
) -> tuple[str | None, tuple[Change, ...]]:
    older = [
        tag
        for tag in registries.tags(repository)
        if re.match(r"v?\d", tag) and ordering.compare(tag, version, "tag") < 0
    ]
    for tag in sorted(older, key=ordering.tag_key, reverse=True)[:5]:
        image = registries.image(repository.tagged(tag), report.arch)
        if image and image.arch == report.arch and tag in evidence.released_as(registries, image.reference):
            stacks = [each.stack for each in evidence.reports(registries, image) if each.stack]
            return tag, tuple(compare(stacks[-1], report.stack) if stacks and report.stack else ())
    return None, ()
