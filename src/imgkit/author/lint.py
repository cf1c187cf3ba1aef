"""What makes a recipe fragile, found without building it."""

import re
from collections.abc import Iterator, Sequence

from imgkit.base.errors import Place
from imgkit.base.findings import Finding
from imgkit.guest.support import canonical
from imgkit.lock import lockfile
from imgkit.oci.reference import Reference
from imgkit.recipe.model import Recipe
from imgkit.steps import Patch, Pip, Run, Source, Step

_PIP_INSTALL = re.compile(r"^[^#\n]*\bpip3? +install\b((?:\\\n|[^\n;&|])*)", re.MULTILINE)
_Found = tuple[str, Place, str]


def lint(recipes: Sequence[Recipe]) -> list[Finding]:
    """What several variants share is found once."""
    rules = (_unpinned, _unexplained, _unchecked, _undone)
    found = (
        Finding("note", rule, str(place), message, place=str(place), exit_code=1)
        for recipe in recipes
        for each in rules
        for rule, place, message in each(recipe)
    )
    return list(dict.fromkeys(found))


def _unpinned(recipe: Recipe) -> Iterator[_Found]:
    pins = lockfile.pins(recipe)
    for step in recipe.steps:
        source = step.action
        if isinstance(source, Source) and source.git and not (source.commit or pins.commit(source.git, source.ref)):
            yield (
                "unpinned-source",
                step.place,
                f"{source.ref} of {source.git} can move. Give `commit`, or run `imgkit lock`.",
            )
    for stage in recipe.stages:
        if (
            stage.base in recipe.bases
            and (base := Reference.parse(pins.base(stage.base))).version == "latest"
            and not base.is_own
        ):
            yield (
                "unpinned-base",
                stage.place,
                f"{stage.base} is whatever is newest. Name a version, or run `imgkit lock`.",
            )


def _unexplained(recipe: Recipe) -> Iterator[_Found]:
    for step in recipe.steps:
        if isinstance(step.action, Patch) and not step.reason.strip():
            yield (
                "patch-without-reason",
                step.place,
                f"patch {step.action.name} has no `why`, so nobody will know when it can go.",
            )


def _unchecked(recipe: Recipe) -> Iterator[_Found]:
    if not recipe.checks:
        yield "no-checks", Place(str(recipe.path)), f"{recipe.target} has no checks, so any image passes."


def _undone(recipe: Recipe) -> Iterator[_Found]:
    held = set(map(canonical, recipe.settings.hold))
    steps = [step for stage in reversed(list(recipe.lineage(recipe.stages[-1]))) for step in stage.steps]
    patched: dict[str, str] = {}
    for step in steps:
        if isinstance(step.action, Patch) and (package := _package_of(step.action)):
            patched.setdefault(package, step.action.name)
        for words in _installs(step):
            named = {canonical(re.split(r"[^\w.-]", word.strip("'\""))[0]) for word in words}
            for package, patch in patched.items():
                if package in named or ("--no-deps" not in words and package not in held):
                    advice = "Put it before the patch" + (
                        "." if package in named else f", use no_deps, or `hold` {package}."
                    )
                    yield (
                        "pip-after-patch",
                        step.place,
                        f"this step can replace {package} and undo patch {patch}. {advice}",
                    )


def _package_of(patch: Patch) -> str | None:
    in_site = re.search(r"(?:site|dist)-packages/+(\w+)", f"{patch.root}/{patch.file or ''}")
    name = patch.package or (in_site[1] if in_site else None)
    return canonical(name.partition(".")[0]) if name else None


def _installs(step: Step) -> Iterator[Sequence[str]]:
    if isinstance(step.action, Pip):
        yield (*step.action.packages, *step.action.options, *["--no-deps"] * step.action.no_deps)
    elif isinstance(step.action, Run):
        yield from (arguments.split() for arguments in _PIP_INSTALL.findall(step.action.script))
