"""Names the change that broke a nightly, and writes a lock with everything else moved."""

from dataclasses import dataclass, replace

from imgkit.bisection import checks, run
from imgkit.bisection.run import Bisection
from imgkit.build import site
from imgkit.build.options import BuildOptions
from imgkit.build.package_pins import Resolver
from imgkit.config.mounts import parsed
from imgkit.engine.client import Engine
from imgkit.image.resolve import in_engine, in_registry
from imgkit.lock import lockfile
from imgkit.lock.upstream import Upstream
from imgkit.recipe.model import Recipe
from imgkit.recipe.pins import Pins, StepPins
from imgkit.registry import labels
from imgkit.registry.client import RemoteImage
from imgkit.registry.reference import Reference
from imgkit.util.errors import ImgkitError
from imgkit.util.progress import Progress
from imgkit.verify.options import VerifyOptions
from imgkit.verify.report import Report


@dataclass(frozen=True, kw_only=True)
class Failure:
    """`report` is of today's image, which `builder` made with `pins`, and `engine` has. `good` is the last nightly."""

    engine: Engine
    builder: Engine
    recipe: Recipe
    report: Report
    pins: Pins
    good: RemoteImage
    building: BuildOptions


def find(failure: Failure, upstream: Upstream, seconds: float, progress: Progress) -> Bisection | None:
    """None for a failure that no mix of the two images can tell of."""
    engine, recipe, report, good = failure.engine, failure.recipe, failure.report, failure.good
    options = VerifyOptions(report.device, "none", site.known_secrets(recipe), report.strict)
    if not (
        check := checks.of_report(engine, recipe, report, replace(options, mounts=parsed(failure.building.mounts)))
    ):
        return None
    bad = in_engine(engine, engine.image(report.image, report.arch), recipe.target, progress)
    # The older store would export the whole image for one layer.
    held = engine.locate(good.identity, good.arch) if engine.has_containerd_store() else None
    old = in_engine(engine, held) if held else in_registry(good.reference, good.arch, upstream.registries)
    found = run.bisect(
        engine, old, bad, check, lambda: engine.image(str(good.reference), good.arch), seconds, progress, recipe.target
    )
    try:
        return replace(found, lock=_write_lock(failure, found, upstream, progress))
    except ImgkitError as error:
        progress.note(f"{recipe.target}: no lock can hold the culprit back: {error.cause.splitlines()[0]}")
        return found


def _write_lock(failure: Failure, found: Bisection, upstream: Upstream, progress: Progress) -> str | None:
    """None where a culprit is nothing that a lock pins."""
    recipe, pins, arch = failure.recipe, failure.pins, failure.report.arch
    kinds = {each.kind for each in found.culprits}
    if not kinds or kinds - {"base", "python"} or recipe.overridden:
        return None
    if "base" in kinds:
        before = labels.resolved(failure.good.labels)
        pins = replace(pins, bases={name: before.get(name, digest) for name, digest in pins.bases.items()})
        if pins.bases == failure.pins.bases:
            return None
    old = {each.name: each.before for each in found.culprits if each.kind == "python"}
    packages = dict(pins.packages)
    if old:
        today = failure.report.stack.packages if failure.report.stack else {}
        # Those that need the culprit's new release are left to the installer.
        wanted = {name: today[name] for name in found.moved if name in today}
        wanted |= {name: version for name, version in old.items() if version}
        resolver = Resolver(failure.builder, recipe, pins, replace(failure.building, no_cache=False), progress)
        packages[arch] = resolver.resolve([StepPins("", "", wanted)])
        locked = {name: version for step in packages[arch] for name, version in step.versions.items()}
        if any(locked.get(name) != version for name, version in old.items()):
            return None
    pinnable = lockfile.pinnable(recipe)[0]
    bases = {name: upstream.base(str(Reference.parse(name).at(pins.bases[name]))) for name in pinnable}
    entry = lockfile.Entry(bases, dict(pins.refs), lockfile.entry_of(recipe).packages | packages)
    return str(recipe.project.shown(lockfile.propose(recipe, entry)))
