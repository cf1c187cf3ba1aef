"""The packages that a build pinned are the ones in the finished image."""

import posixpath
from collections.abc import Sequence

from imgkit.facts.comparison import Comparison
from imgkit.guest.manifest import PACKAGES
from imgkit.recipe.model import Recipe
from imgkit.recipe.pins import StepPins
from imgkit.verify.manifest import KIND, Manifest, Record
from imgkit.verify.report import Result


def results(recipe: Recipe, arch: str, found: Manifest, wanted: Sequence[StepPins]) -> list[Result]:
    """One result for each pinned step. The image must also have been built with `wanted`.

    The pins of an image that this one is built on do not count, since the recipe may upgrade what they name.
    """
    records = {each.fingerprint: each for each in found.records if each.kind == PACKAGES}
    expected = {each.key: each.versions for each in wanted}
    judged = []
    for key, step in recipe.installers(arch).items():
        if record := records.get(key):
            comparisons = _against_the_lock(record.pins, expected.get(key, record.pins))
            comparisons += _in_the_image(record, found, _changed_on_purpose(recipe, arch, key))
        elif key in expected:
            comparisons = [Comparison("its packages", "the lock's", found.fault or "built with no pins", False)]
        else:
            continue
        judged.append(Result.of(f"packages of {step.public_title}", KIND, comparisons, str(step.place)))
    return judged


def _against_the_lock(built: dict[str, str], locked: dict[str, str]) -> list[Comparison]:
    differing = sorted(name for name in built.keys() | locked.keys() if built.get(name) != locked.get(name))
    return [
        Comparison(name, f"{locked.get(name, 'none')}, as locked", f"built with {built.get(name, 'none')}", False)
        for name in differing
    ] or [Comparison("outcome", "recorded", f"{len(built)} pinned", True)]


def _in_the_image(record: Record, found: Manifest, exempt: set[str]) -> list[Comparison]:
    """A package that stayed in another stage, or whose whole environment is gone, was only there for the build."""
    comparisons = []
    for claim in record.claims:
        site, name = posixpath.split(claim.path)
        if (version := record.pins.get(name)) and found.sites.get(site) and name not in exempt:
            now = found.sites[site].get(name, [])
            same = now == [version]
            observed = version if same else f"{' and '.join(now) or 'removed'}, by a step that is not pinned"
            comparisons.append(Comparison(name, version, observed, same, advisory=not now))
    return comparisons


def _changed_on_purpose(recipe: Recipe, arch: str, key: str) -> set[str]:
    """The packages that a step below the one with `key` names, if that step has no pins or removes them."""
    pinned = recipe.installers(arch)
    below = recipe.steps[[each is pinned[key] for each in recipe.steps].index(True) + 1 :]
    names: set[str] = set()
    for step in below:
        names.update(*(each.names for each in step.action.pip_commands if each.verb == "uninstall"))
        names.update(() if step.is_lockable else step.action.named_packages.installs)
    return names
