"""Verifying an image that exists."""

from collections.abc import Sequence
from dataclasses import replace

from imgkit.build.site import known_secrets
from imgkit.config.mounts import parsed
from imgkit.engine.pull import connect_and_obtain
from imgkit.engine.registries import registries_of
from imgkit.lock import lockfile
from imgkit.recipe.model import Recipe
from imgkit.release.sources import visible_reports
from imgkit.util.progress import Progress
from imgkit.verify import run, store
from imgkit.verify.options import Conditions, VerifyOptions
from imgkit.verify.report import Report


def verify(
    recipe: Recipe,
    image: str | None = None,
    *,
    device: bool = False,
    strict: bool = False,
    network: str = "none",
    context: str | None = None,
    pull: bool = False,
    progress: Progress | None = None,
    locked: bool = False,
    mounts: Sequence[str] = (),
    must_keep: bool = True,
) -> Report:
    """Failed checks raise nothing: see `passed`. The report is kept for `release`.

    With `locked`, the image's Python packages must be those of the lock file. `mounts` are written HOST:CONTAINER.
    A caller that will `attach` the report turns `must_keep` off, so that a state folder that cannot be written is
    only a warning.
    """
    name = image or recipe.tag
    context = context or recipe.settings.verify_context or recipe.settings.context
    engine, found = connect_and_obtain(context, name, pull, progress)
    options = VerifyOptions(device, network, known_secrets(recipe), strict, mounts=parsed(mounts))
    if locked:
        packages = lockfile.packages_for(recipe, lockfile.pins(recipe), found.arch, required=True)
        options = replace(options, packages=packages)
    conditions = Conditions(recipe, found.arch, options)
    elsewhere = visible_reports(found, name, registries_of(engine, progress, brief=must_keep))
    warn = None if must_keep else (progress or Progress()).note
    seen = [each for reports in elsewhere.values() for each in reports]
    return store.record(found.identity, lambda: run.verify(engine, recipe, found, name, conditions), seen, warn)
