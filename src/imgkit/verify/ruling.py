"""Puts the rules to an image that is being verified."""

from collections.abc import Sequence

from imgkit.base.errors import CheckError
from imgkit.base.findings import Finding
from imgkit.engine.client import Engine
from imgkit.engine.image import Image
from imgkit.facts.overview import Overview
from imgkit.facts.stack import Stack
from imgkit.recipe.model import Recipe
from imgkit.rules.inquiry import Inquiry
from imgkit.rules.registry import RULES
from imgkit.verify import base, reliance, verdicts
from imgkit.verify.examination import examine
from imgkit.verify.reading import PYTHONS, Reading
from imgkit.verify.report import Judged


def apply(engine: Engine, recipe: Recipe, image: Image, strict: bool) -> tuple[Stack, list[Judged]]:
    """Raises CheckError if a rule lacks its facts. The manifest is left out, since it has results of its own."""
    known = recipe.scope.known
    # The recipe's own interpreter may be one that its steps made, which the base lacks.
    pythons = list(dict.fromkeys([recipe.settings.python, *PYTHONS]))
    reading = Reading(engine, image, pythons[:1], remembers=True)
    inquiry = Inquiry(RULES.values(), known)
    overview, answers = examine(reading, known, inquiry.requests)

    def relied_on(faults: Sequence[Finding]) -> list[Finding]:
        try:
            return reliance.relied_on(faults, recipe, overview, image.arch, lambda each: reading.ask([each])[each])
        except LookupError as error:
            raise verdicts.UntoldError(str(error)) from None

    def inherited(faults: Sequence[Finding]) -> list[Finding]:
        try:
            return verdicts.among(faults, _of_base(base.reading(engine, recipe, image, pythons), overview, faults))
        except CheckError as error:
            raise verdicts.UntoldError(f"{error.cause}; pull the base, and verify again") from None

    findings = inquiry.findings(overview, answers.__getitem__)
    return overview.stack, verdicts.judge(findings, recipe.settings.accept, strict, relied_on, inherited)


def _of_base(reading: Reading | None, image: Overview, faults: Sequence[Finding]) -> list[Finding]:
    if not reading:
        return []
    kinds = {each.kind for each in faults}
    inquiry = Inquiry((rule for rule in RULES.values() if rule.name in kinds), image.known)
    overview, answers = examine(reading, image.known, inquiry.requests)
    return inquiry.findings(overview, answers.__getitem__)
