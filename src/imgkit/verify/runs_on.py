"""What an image needs of a host, and the results of a recipe's `runs_on`."""

from collections.abc import Sequence

from imgkit.facts import needs
from imgkit.facts.comparison import Comparison
from imgkit.facts.needs import Needs, Stop
from imgkit.facts.overview import Overview
from imgkit.facts.request import Answer
from imgkit.guest.probe.read.needs import Contents
from imgkit.recipe.keys import Accepted
from imgkit.recipe.model import Recipe
from imgkit.rules import entrypoint
from imgkit.verify import policy
from imgkit.verify.report import Result

_KIND = "runs_on"


def needs_of(
    image: Overview,
    arch: str,
    answer: Answer[Contents],
    accepted: Sequence[Accepted] = (),
    disproved: policy.Filter = lambda _: (),
) -> Needs | None:
    """None for an image that could not be read."""
    if answer.error:
        return None
    stop = None
    for fault in (each for each in entrypoint.judge(image, None) if each.severity == "fault" and not disproved([each])):
        why = next((each.reason for each in accepted if policy.matches(each, fault.kind, fault.subject)), "")
        stop = Stop(fault.subject, fault.evidence, fault.cure, needs.is_personal(image.start), why)
    return needs.of(arch, answer.facts, image.start, stop)


def results(
    recipe: Recipe, image: Overview, arch: str, needed: Needs | None, error: str
) -> tuple[list[Result], set[Accepted]]:
    """With the entries of `accept` that they used. What cannot be told fails, as a check that could not run does."""
    found, used = [], set()
    for entry in (each for each in recipe.settings.runs_on if each.arch in (None, arch)):
        from imgkit.fit.verdict import judge, unread

        host = entry.host(image.known)
        reasons = judge(image.stack, needed, host, image.known) if needed else [unread(error)]
        comparisons = []
        for each in reasons:
            accepted = [own for own in recipe.settings.accept if policy.matches(own, each.kind, each.subject)]
            used.update(accepted)
            if each.verdict != "fits":
                why = "".join(f" Accepted: {own.reason}" for own in accepted[:1])
                observed = f"{each.verdict}: {each.text}{why}"
                comparisons.append(Comparison(each.title, "fits", observed, False, advisory=bool(accepted)))
        notes = sum(each.verdict == "fits" for each in reasons)
        fits = Comparison(str(host), "fits", "fits" + f", with {notes} note{'s' * (notes > 1)}" * bool(notes), True)
        found.append(Result.of(f"runs on {host}", _KIND, comparisons or [fits], str(entry.place)))
    return found, used
