"""The image that nodes have before a nightly or a release, and what they must pull to get the new one."""

import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from imgkit.checks.size import SizeTest
from imgkit.facts.size import Pull
from imgkit.image.resolve import in_engine, in_registry
from imgkit.inspection import stack_diff
from imgkit.inspection.stack_diff import Change
from imgkit.recipe.model import Recipe
from imgkit.registry.client import Registries, RemoteImage
from imgkit.registry.errors import HiddenError
from imgkit.registry.reference import Reference
from imgkit.release import evidence, records, tags
from imgkit.release.sources import Candidate, Local
from imgkit.size.pull import between
from imgkit.util.errors import ImgkitError, ReleaseError
from imgkit.verify.report import Report

_VERSIONS_TRIED = 5


@dataclass(frozen=True)
class Previous:
    version: str
    image: RemoteImage
    reports: Sequence[Report]

    def changes_to(self, report: Report) -> tuple[Change, ...]:
        stacks = [each.stack for each in self.reports if each.stack]
        return tuple(stack_diff.compare(stacks[-1], report.stack) if stacks and report.stack else ())


def release_before(
    registries: Registries, repository: Reference, recipe: Recipe, version: str, arch: str
) -> Previous | None:
    return _first(registries, repository, recipe, tags.before(recipe, version, registries.tags(repository)), arch)


def newest_release(registries: Registries, repository: Reference, recipe: Recipe, arch: str) -> RemoteImage | None:
    with contextlib.suppress(HiddenError):
        found = _first(registries, repository, recipe, tags.versions(recipe, registries.tags(repository)), arch)
        return found.image if found else None
    return None


def _first(
    registries: Registries, repository: Reference, recipe: Recipe, versions: Sequence[str], arch: str
) -> Previous | None:
    for tag in versions[:_VERSIONS_TRIED]:
        image = registries.image(repository.tagged(tag), arch)
        if image and image.arch == arch and tag in records.versions(registries, image.reference):
            reports = evidence.reports(registries, image)
            if not reports or any(tags.is_same_variant(recipe, each.target) for each in reports):
                return Previous(tag, image, reports)
    return None


def pull(registries: Registries, old: RemoteImage, new: RemoteImage | Local, changes: Iterable[Change]) -> Pull | None:
    """For a report of work that is done, which must not fail for the sake of a figure."""
    try:
        return _pull(registries, old, new, changes)
    except ImgkitError as error:
        registries.progress.note(f"what nodes must pull is not known: {error.cause}")
        return None


def _pull(registries: Registries, old: RemoteImage, new: RemoteImage | Local, changes: Iterable[Change]) -> Pull:
    after = in_engine(new.engine, new.image) if isinstance(new, Local) else in_registry(new.reference, None, registries)
    return between(in_registry(old.reference, None, registries), after, stack_diff.moved(changes), compresses=True)


def refuse_large_pull(
    registries: Registries, repository: Reference, recipe: Recipe, version: str, new: Candidate, report: Report
) -> None:
    own, old = (each.test for each in recipe.checks if each.arch in (None, new.image.arch)), None
    if limited := [test for test in own if isinstance(test, SizeTest) and test.max_pull]:
        with contextlib.suppress(HiddenError):
            old = release_before(registries, repository, recipe, version, new.image.arch)
    if old:
        cost = _pull(registries, old.image, new.held, old.changes_to(report))
        for miss in (each for each in (test.judge_pull(cost) for test in limited) if not each.ok):
            raise ReleaseError(
                f"refused: `max_pull` allows {miss.expected}, and {new.image.arch} nodes would pull {miss.observed}",
                advice="Add --allow-large-pull if that is meant.",
            )
