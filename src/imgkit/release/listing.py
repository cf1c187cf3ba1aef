"""What a repository holds: its versions and nightlies, each with the verdict of its stored reports."""

import contextlib
import functools
import re
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Literal

from imgkit.registry import artifacts, index
from imgkit.registry.artifacts import Artifact
from imgkit.registry.client import Registries, RemoteImage
from imgkit.registry.errors import HiddenError, RegistryError
from imgkit.registry.reference import TAG, Reference
from imgkit.release import evidence, records
from imgkit.release.options import NOT_A_VERSION
from imgkit.util.errors import ReleaseError, UsageError, suggest
from imgkit.util.versions import tag_key
from imgkit.verify import history
from imgkit.verify.report import Report

Verdict = Literal["failed", "unreadable", "unverified", "skipped", "passed"]
_WORST_FIRST: tuple[Verdict, ...] = ("failed", "unreadable", "unverified", "skipped", "passed")
_DATED = re.compile(r"nightly.*?-(\d{8})-[0-9a-f]{8}")
_NUMBERED = re.compile(r"v?\d+(?![0-9a-f]{6})", re.ASCII)  # and not a commit
_EVIDENCE_TAG = len("sha256-") + 64
_NAMED_TAGS = 200
_AT_ONCE = 8


@dataclass(frozen=True, kw_only=True)
class Listed:
    """`also` has the moving tags that name it now. `released` says that imgkit gave it this tag as a version.

    The verdict is the worst of its images'. `skipped` is a pass without the device checks, and `detail` names the
    checks that failed or were skipped. `trial` is the outcome that says least, or `never tried`.
    """

    tag: str
    digest: str
    verdict: Verdict
    released: bool = False
    architectures: tuple[str, ...] = ()
    target: str | None = None
    verified: str | None = None
    also: tuple[str, ...] = ()
    detail: str = ""
    trial: str | None = None


@dataclass(frozen=True)
class Releases:
    """The newest come first. `more` counts the tags of versions and nightlies that are on later pages."""

    repository: str
    versions: tuple[Listed, ...]
    nightlies: tuple[Listed, ...]
    more: int = 0


def releases(registries: Registries, name: str, limit: int | None, page: int) -> Releases:
    """Only the tags on that page are looked into, so a page costs the same however many there are."""
    if page < 1 or (limit is not None and limit < 1):
        raise UsageError("a page's number and its size start at 1")
    shelf = _Shelf(registries, name)
    tags = [tag for tag in shelf.tags if tag.startswith("nightly") or not tag.startswith(NOT_A_VERSION)]
    numbered = sorted(filter(_NUMBERED.match, tags), key=tag_key, reverse=True)
    dated = [tag for _, tag in sorted(((m[1], m.string) for m in map(_DATED.match, tags) if m), reverse=True)]
    # Moving tags, or versions that are words. Where another tool has left thousands, the usual ones are short.
    named = sorted(set(tags).difference(numbered, dated), key=lambda tag: (len(tag), tag))[: limit and _NAMED_TAGS]
    size = limit or len(tags)
    shown = [tag for group in (numbered, dated) for tag in group[(page - 1) * size : page * size]]
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        names: dict[str, list[str]] = defaultdict(list)
        for tag, digest in zip(shown + named, pool.map(shelf.digest, shown + named), strict=True):
            if digest and (digest in names or page == 1 or tag in shown):
                names[digest].append(tag)
        rows = [row for each in pool.map(shelf.rows, names, names.values()) for row in each]
    versions = [row for row in rows if not row.tag.startswith("nightly")]
    nightlies = [row for row in rows if row.tag.startswith("nightly")]
    return Releases(
        str(shelf.repository),
        tuple(sorted(versions, key=lambda row: tag_key(row.tag), reverse=True)),
        tuple(sorted(nightlies, key=_night, reverse=True)),
        sum(len(group[page * size :]) for group in (numbered, dated)),
    )


def stored_reports(registries: Registries, name: str, tag: str, arch: str | None) -> list[Report]:
    """For each image under the tag, the report that its verdict comes from."""
    shelf = _Shelf(registries, name)
    if not re.fullmatch(TAG, tag, re.ASCII):
        raise UsageError(f"'{tag}' is not a tag")
    if not (contents := index.read(registries, shelf.repository.tagged(tag))):
        near = sorted(filter(_NUMBERED.match, shelf.tags), key=tag_key)[-10:]
        raise ReleaseError(f"{shelf.repository} has no tag {tag}", advice=suggest(tag, near))
    if not (images := [image for image in contents.images if arch in (None, image.arch)]):
        raise ReleaseError(f"{shelf.repository.tagged(tag)} has no image" + (f" for {arch}" if arch else ""))
    found = []
    for image in images:
        if not (report := shelf.report(image, tag)):
            advice = f"`imgkit verify TARGET --image {image.reference}` stores one."
            raise ReleaseError(f"no report is stored beside the {image.arch} image of {tag}", advice=advice)
        found.append(report)
    return found


def _night(row: Listed) -> tuple[str, str]:
    verified, dated = row.verified or "", _DATED.match(row.tag)
    return dated[1] if dated else verified[:10].replace("-", ""), verified


class _Shelf:
    """One repository, whose tags are listed once."""

    def __init__(self, registries: Registries, name: str) -> None:
        self._registries, self.repository = registries, Reference.parse(name)
        if self.repository.tag or self.repository.digest:
            advice = "Leave it out. --report TAG shows what is stored for one tag."
            raise UsageError(f"{name} has a tag or digest, and a repository is wanted", advice=advice)
        if self.repository.is_own:
            raise UsageError(f"no registry is asked for {name}, which only an engine can have")
        self.tags = registries.tags(self.repository)
        self._alike: dict[str, list[str]] = defaultdict(list)
        for tag in self.tags:
            self._alike[tag[:_EVIDENCE_TAG]].append(tag)
        self.digest, self._beside = functools.cache(self._digest), functools.cache(self._artifacts)

    def _digest(self, tag: str) -> str | None:
        is_there = tag in self._alike.get(tag[:_EVIDENCE_TAG], ())
        return self._registries.digest(self.repository.tagged(tag)) if is_there else None

    def _artifacts(self, digest: str) -> list[Artifact]:
        tags = self._alike.get(digest.replace(":", "-"), [])
        return artifacts.listed(self._registries, self.repository.at(digest), tags=tags)

    def rows(self, digest: str, tags: Sequence[str]) -> list[Listed]:
        """Those of one image, which has these tags."""
        recorded: dict[str, set[str]] = {}
        with contextlib.suppress(HiddenError):
            recorded = records.versions_in(self._beside(digest))
        versions = [version for version in recorded if self.digest(version) == digest]
        asked_for = {tag for version in versions for tag in recorded[version] if self.digest(tag) == digest}
        nightly = [tag for tag in tags if tag.startswith("nightly")]
        others = sorted({*tags, *asked_for}.difference(versions, nightly))
        rows = [self._row(tag, digest, others, released=True) for tag in versions]
        if not versions:
            words = [tag for tag in others if not _NUMBERED.match(tag)]
            rows = [self._row(tag, digest, words) for tag in filter(_NUMBERED.match, others)]
        dated = list(filter(_DATED.match, nightly)) or nightly[:1]
        return rows + [self._row(tag, digest, sorted(set(nightly) - set(dated))) for tag in dated]

    def _row(self, tag: str, digest: str, also: Sequence[str], released: bool = False) -> Listed:
        row = Listed(tag=tag, digest=digest, verdict="unverified", released=released, also=tuple(also))
        try:
            contents = index.read(self._registries, self.repository.at(digest))
            images = contents.images if contents else []
            reports = [self.report(image, tag) for image in images]
        except ReleaseError as error:
            if isinstance(error, RegistryError) and not error.is_refusal:
                raise
            return replace(row, verdict="unreadable", detail=error.cause)
        known = [report for report in reports if report]
        verdict = min(map(_verdict, reports), key=_WORST_FIRST.index, default=row.verdict)
        checks = (
            each.name for report in known for each in report.having("failed" if verdict == "failed" else "skipped")
        )
        return replace(
            row,
            verdict=verdict,
            architectures=tuple(image.arch for image in images),
            target=known[0].target if known else None,
            verified=max((report.created for report in known), default=None),
            detail=", ".join(dict.fromkeys(checks)),
            trial=min(map(_trial, known), key=lambda outcome: outcome == "ran", default=None),
        )

    def report(self, image: RemoteImage, tag: str) -> Report | None:
        """By the checks that it was released with, unless it has failed the ones that ran last."""
        beside = self._beside(image.manifest.digest)
        if not (reports := evidence.reports(self._registries, image, beside)):
            return None

        def standing(like: Report | records.Record) -> Report | None:
            same = [each for each in reports if (each.target, each.checks_hash) == (like.target, like.checks_hash)]
            return history.standing(same) if same else None

        last, record = standing(reports[-1]), records.latest(self._registries, beside, tag)
        return (standing(record) or last) if record and last and last.passed else last


def _trial(report: Report) -> str:
    return report.trial.outcome if report.trial else "never tried"


def _verdict(report: Report | None) -> Verdict:
    if not report:
        return "unverified"
    return "failed" if not report.passed else "skipped" if report.having("skipped") else "passed"
