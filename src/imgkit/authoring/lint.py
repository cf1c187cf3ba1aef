"""What makes a recipe fragile, found without building it."""

from collections.abc import Iterator, Sequence

from imgkit.authoring.stray_files import strays
from imgkit.guest.support import canonical
from imgkit.lock import floating, lockfile
from imgkit.recipe.model import Recipe
from imgkit.registry.reference import Reference
from imgkit.util.errors import Place
from imgkit.util.findings import Finding

_Found = tuple[str, Place, str]


def lint(recipes: Sequence[Recipe]) -> list[Finding]:
    """What several variants share is found once. Advice has the exit code 0."""
    rules = (_unpinned, _unexplained, _unchecked, _undone)
    advice = (_unlocked, strays)
    found = (
        Finding("note", rule, str(place), message, place=str(place), exit_code=int(each in rules))
        for recipe in recipes
        for each in rules + advice
        for rule, place, message in each(recipe)
    )
    return list(dict.fromkeys(found))


def _unpinned(recipe: Recipe) -> Iterator[_Found]:
    pins = lockfile.pins(recipe)
    for step in recipe.steps:
        for url, ref in step.action.tracked:
            if not pins.commit(url, ref):
                yield "unpinned-source", step.place, f"{ref} of {url} can move. Give `commit`, or run `imgkit lock`."
    named = [(stage.base, stage.place) for stage in recipe.stages if stage.base in recipe.bases]
    named += [(image, step.place) for step in recipe.steps for image in step.action.images]
    for name, place in [*named, *(recipe.own.images.items() if recipe.own else ())]:
        if (base := Reference.parse(pins.base(name))).version == "latest" and not base.is_own:
            yield "unpinned-base", place, f"{name} is whatever is newest. Name a version, or run `imgkit lock`."


def _unlocked(recipe: Recipe) -> Iterator[_Found]:
    entry = lockfile.entry_of(recipe)
    # Every recipe has such packages, so they are news only to someone who has set out to pin the rest.
    of_system = floating.system_packages(recipe) if entry.packages else ()
    for place, message in (*floating.in_steps(recipe, entry), *of_system):
        yield "unpinned-packages", place, message
    for arch in lockfile.stale_packages(recipe, entry) if not recipe.overridden else ():
        message = f"{recipe.target} cannot be built on {arch}. Run `imgkit lock --packages --arch {arch}`."
        yield "stale-lock", Place(str(recipe.path)), message


def _unexplained(recipe: Recipe) -> Iterator[_Found]:
    for step in recipe.steps:
        if step.patch and not step.reason.strip():
            yield (
                "patch-without-reason",
                step.place,
                f"patch {step.patch.name} has no `why`, so nobody will know when it can go.",
            )


def _unchecked(recipe: Recipe) -> Iterator[_Found]:
    if not (recipe.checks or recipe.settings.runs_on):
        yield "no-checks", Place(str(recipe.path)), f"{recipe.target} has no checks, so any image passes."


def _undone(recipe: Recipe) -> Iterator[_Found]:
    held = set(map(canonical, recipe.settings.hold))
    steps = [step for stage in reversed(list(recipe.lineage(recipe.stages[-1]))) for step in stage.steps]
    patched: dict[str, str] = {}
    for step in steps:
        named = step.action.named_packages
        if step.patch:
            patched = dict.fromkeys(named.patches, step.patch.name) | patched
        for package, patch in patched.items() if named.replaces != "none" else ():
            if package in named.installs or (named.replaces == "any" and package not in held):
                cure = "." if package in named.installs else f", use no_deps, or `hold` {package}."
                message = f"this step can replace {package} and undo patch {patch}. Put it before the patch{cure}"
                yield "pip-after-patch", step.place, message
