"""Locks, nightly rebuilds, evidence and releases."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from imgkit import api
from imgkit.build.build_args import refuse_bad_arguments
from imgkit.build.options import BuildOptions
from imgkit.config.values import duration, seconds_in
from imgkit.engine.registries import registries_of
from imgkit.recipe.model import Recipe
from imgkit.release.cosign import Signer
from imgkit.util.arch import host_arch
from imgkit.util.progress import Progress


def lock(
    recipes: Sequence[Recipe],
    *,
    update: bool = False,
    packages: bool | None = None,
    update_packages: Sequence[str] = (),
    options: BuildOptions | None = None,
    progress: Progress | None = None,
) -> list[api.Pinned]:
    """Writes the lock files. A target that cannot be pinned has `error` and `exit_code` set.

    `packages` turns a target's package pins on or off. They are found by building, with `options`.
    """
    from imgkit.release.lock import LockOptions, refresh

    wanted = LockOptions(update, packages, tuple(update_packages), options or BuildOptions())
    return refresh(recipes, wanted, progress or Progress())


def plan(
    recipes: Sequence[Recipe],
    prefix: str,
    *,
    max_age: str | None = None,
    locked: bool = False,
    build_args: Mapping[str, str] | None = None,
    arch: str | None = None,
    progress: Progress | None = None,
) -> list[api.Decision]:
    """One decision a recipe. It needs no engine, so `arch` is by default this host's."""
    from imgkit.release.plan import PlanOptions, plan

    refuse_bad_arguments(recipes, build_args or {})
    options = PlanOptions(prefix, duration(max_age), locked, build_args or {})
    return plan(recipes, options, arch or host_arch(), progress)


def nightly(
    recipes: Sequence[Recipe],
    prefix: str,
    options: BuildOptions | None = None,
    *,
    max_age: str | None = None,
    locked: bool = False,
    jobs: int = 1,
    sign: str | None = None,
    progress: Progress | None = None,
    bisect: bool = True,
    bisect_limit: str | None = None,
) -> list[api.Outcome]:
    """One outcome a recipe. A target that fails has `error` and `exit_code` set, and the others go on.

    One whose checks fail is bisected for up to `bisect_limit`, by default 30m.
    """
    from imgkit.release.nightly import nightly
    from imgkit.release.plan import PlanOptions

    planning = PlanOptions(prefix, duration(max_age), locked)
    seconds = seconds_in(bisect_limit or "30m") * bisect
    return nightly(recipes, planning, options or BuildOptions(), jobs, progress or Progress(), sign, seconds)


def bisect(
    recipe: Recipe,
    prefix: str,
    options: BuildOptions | None = None,
    *,
    locked: bool = False,
    limit: str | None = None,
    progress: Progress | None = None,
) -> api.Bisection:
    """Between the last nightly under `prefix` and what a nightly would build today. Nothing is published."""
    from imgkit.release.nightly import bisect
    from imgkit.release.plan import PlanOptions

    planning = PlanOptions(prefix, None, locked)
    return bisect(recipe, planning, options or BuildOptions(), seconds_in(limit), progress or Progress())


def attach(
    report: api.Report, *, sign: str | None = None, context: str | None = None, progress: Progress | None = None
) -> str:
    """Store a report in the registry that its image came from. Returns that image, by digest.

    With `sign`, a key of cosign's, the report is attested. An image that passed is signed too, with its SBOM.
    """
    from imgkit.release import attest

    return str(attest.attach(registries_of(context, progress), report, sign, context))


def attach_failure(report: api.Report, *, context: str | None = None, progress: Progress | None = None) -> list[str]:
    """Store a failed report beside each copy of its image that has a pass of the same checks. Returns those copies."""
    from imgkit.release import attest

    return [str(each) for each in attest.attach_failure(registries_of(context, progress), report, context)]


def public_key(key: str) -> str:
    """The public half of a key of cosign's, as PEM. Raises UsageError where that key cannot sign."""
    return Signer(key).public_key.pem.decode()


def release(recipe: Recipe, options: api.ReleaseOptions, *, progress: Progress | None = None) -> api.Release:
    """Raises ReleaseError for a refusal."""
    from imgkit.release import promote

    refuse_bad_arguments([recipe], options.build_args)
    return promote.release(recipe, options, progress)


def release_cells(
    recipes: Sequence[Recipe], options: api.ReleaseOptions, *, progress: Progress | None = None
) -> list[api.Release]:
    """Cells of one matrix, under one version. If one is refused, none is released."""
    from imgkit.release import promote

    refuse_bad_arguments(recipes, options.build_args)
    return promote.release_cells(recipes, options, progress)


def releases(
    repository: str, *, limit: int | None = 20, page: int = 1, progress: Progress | None = None
) -> api.Releases:
    """Its versions and nightlies, the newest first: `limit` of each on a page, or all of them with None."""
    from imgkit.release import listing

    return listing.releases(registries_of(None, progress), repository, limit, page)


def stored_reports(
    repository: str, version: str, *, arch: str | None = None, progress: Progress | None = None
) -> list[api.Report]:
    """The report that counts for each image of that version, or of any other tag."""
    from imgkit.release import listing

    return listing.stored_reports(registries_of(None, progress), repository, version, arch)
