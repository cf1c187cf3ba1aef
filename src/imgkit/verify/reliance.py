"""Which faults are in what a recipe or its application uses, or in what that needs."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from imgkit.facts.overview import Overview
from imgkit.facts.request import Answer, Request, read
from imgkit.guest.probe.module_source import CALLED
from imgkit.guest.probe.read import reach
from imgkit.guest.probe.read.start import Program
from imgkit.guest.support import canonical
from imgkit.recipe.model import Recipe
from imgkit.util.arch import MACHINES
from imgkit.util.findings import Finding


def relied_on(
    faults: Sequence[Finding], recipe: Recipe, image: Overview, arch: str, ask: Callable[[Request[Any]], Answer[Any]]
) -> list[Finding]:
    """Raises LookupError if the image cannot be asked."""
    subjects = _subjects(recipe, image, arch)
    needs: reach.Needs = ask(Request(read(reach.requirements, subjects), timeout=300)).facts
    packages = _required(needs, image.stack.python, arch)
    suspects = sorted({word for each in faults for word in _words(each) if word.startswith("/")})
    others = {*image.stack.system_packages, *(copy.library for copy in image.stack.collectives)}
    reached = {*packages, *map(canonical, others.intersection(subjects))}
    files = ask(Request(read(reach.files, subjects, packages, suspects), timeout=900)).facts if suspects else []
    return [each for each in faults if any(word in files or canonical(word) in reached for word in _words(each))]


def _words(finding: Finding) -> list[str]:
    return [finding.subject, *re.split(r"[\s,]+", finding.subject), *finding.files, *finding.packages]


def _subjects(recipe: Recipe, image: Overview, arch: str) -> list[str]:
    found = set(recipe.named_packages)
    found.update(name for step in recipe.steps for name in step.action.named_packages.system)
    found.update(name for check in recipe.checks if check.arch in (None, arch) for name in check.test.relies_on)
    found.update(_paths(image.start.programs))
    for code in image.start.code:
        found.update([code.entry.subject.partition(":")[0]] * (code.entry.kind in ("module", "app")))
        found.update(each.module for each in code.application.imports if each.when <= CALLED)
    found.update([copy.path for copy in image.stack.collectives if copy.library in found and copy.loads])
    return sorted(filter(None, found))


def _paths(programs: Iterable[Program]) -> list[str]:
    files = [each for each in programs if each.status and each.status.type == "file"]
    return [path for each in files for path in (each.path, *_paths(each.interpreters))]


def _required(needs: reach.Needs, python: str, arch: str) -> list[str]:
    """With all that they require, by the markers and the extras that apply in the image."""
    from imgkit.facts import requirements

    markers = requirements.environment(python, MACHINES.get(arch, arch))
    required = (requirements.needed_by(name, needs.requires, markers) for name in needs.named)
    return sorted(set(needs.named).union(*required) & needs.requires.keys())
