"""Puts the rules to an image that is being verified."""

from collections.abc import Sequence
from typing import NamedTuple

from imgkit.base.errors import CheckError
from imgkit.base.findings import Finding
from imgkit.engine.client import Engine
from imgkit.engine.image import Image
from imgkit.facts import needs
from imgkit.facts.needs import Needs
from imgkit.facts.overview import Overview
from imgkit.facts.stack import Stack
from imgkit.recipe.model import Recipe
from imgkit.rules.inquiry import Inquiry
from imgkit.rules.registry import RULES
from imgkit.verify import base, credentials, hosts, reliance, verdicts
from imgkit.verify.examination import examine
from imgkit.verify.reading import PYTHONS, Reading
from imgkit.verify.report import Judged, Result


class Ruled(NamedTuple):
    """`hosts` are the results of the recipe's `runs_on`."""

    stack: Stack
    findings: list[Judged]
    needs: Needs | None
    hosts: list[Result]


def apply(engine: Engine, recipe: Recipe, image: Image, strict: bool, secrets: Sequence[str] = ()) -> Ruled:
    """Raises CheckError if a rule lacks its facts. The manifest is left out, since it has results of its own."""
    known = recipe.scope.known
    # The recipe's own interpreter may be one that its steps made, which the base lacks.
    pythons = list(dict.fromkeys([recipe.settings.python, *PYTHONS]))
    reading = Reading(engine, image, pythons[:1], remembers=True)
    inquiry = Inquiry(RULES.values(), known)
    of_needs = inquiry.add(needs.request(image.env, image.user, known))
    overview, answers = examine(reading, known, inquiry.requests)

    def relied_on(faults: Sequence[Finding]) -> list[Finding]:
        try:
            return reliance.relied_on(faults, recipe, overview, image.arch, lambda each: reading.ask([each])[each])
        except LookupError as error:
            raise verdicts.UntoldError(str(error)) from None

    def inherited(faults: Sequence[Finding]) -> list[Finding]:
        if recipe.only_checks:  # no step of its own can have caused one
            return list(faults)
        try:
            return verdicts.among(faults, _of_base(base.reading(engine, recipe, image, pythons), overview, faults))
        except CheckError as error:
            raise verdicts.UntoldError(f"{error.cause}; pull the base, and verify again") from None

    findings = inquiry.findings(overview, answers.__getitem__)
    if not recipe.only_checks:
        findings += credentials.findings(engine, recipe, image, base.layer_count(engine, recipe, image), secrets)
    accepted = recipe.settings.accept
    needed = hosts.needs_of(overview, image.arch, answers[of_needs], accepted)
    results, used = hosts.results(recipe, overview, image.arch, needed, answers[of_needs].error)
    judged = verdicts.judge(findings, accepted, strict, relied_on, inherited, used)
    return Ruled(overview.stack, judged, needed, results)


def _of_base(reading: Reading | None, image: Overview, faults: Sequence[Finding]) -> list[Finding]:
    if not reading:
        return []
    kinds = {each.kind for each in faults}
    inquiry = Inquiry((rule for rule in RULES.values() if rule.name in kinds), image.known)
    overview, answers = examine(reading, image.known, inquiry.requests)
    return inquiry.findings(overview, answers.__getitem__)
