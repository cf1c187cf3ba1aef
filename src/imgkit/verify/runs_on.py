"""The results of a recipe's `runs_on`."""

from dataclasses import dataclass, replace

from imgkit.engine.client import Engine
from imgkit.engine.container import ContainerSettings
from imgkit.facts.comparison import Comparison
from imgkit.facts.request import Answer
from imgkit.facts.trial import Trial
from imgkit.fit.host import Host
from imgkit.fit.verdict import in_order, unread
from imgkit.guest.probe.run.model import Loaded
from imgkit.kubernetes.model import Pod, Volume, is_under
from imgkit.recipe.keys import Accepted, RunsOn
from imgkit.recipe.model import Recipe
from imgkit.util.credentials import Redactor
from imgkit.util.findings import Finding
from imgkit.verify import fit_facts, model, policy
from imgkit.verify.collect.collector import Collector
from imgkit.verify.collect.entrypoint import is_bare
from imgkit.verify.collect.overview import UnreadableError
from imgkit.verify.fit_facts import FitFacts
from imgkit.verify.model import Model
from imgkit.verify.options import Conditions
from imgkit.verify.report import Result
from imgkit.verify.trial import gpus, in_pod, with_model
from imgkit.verify.trial.run import Start

_KIND = "runs_on"
# What these predict, a start under the same conditions that has finished disproves.
_OF_THE_START = ("entrypoint", "cache-denied", "mount-hides", "probe", "service-link")


@dataclass(frozen=True)
class Verification:
    """`facts` are those of the image as it was built, or why it could not be read."""

    engine: Engine
    recipe: Recipe
    collector: Collector
    conditions: Conditions
    facts: FitFacts | Finding


def results(of: Verification) -> tuple[list[Result], set[Accepted]]:
    """With the entries of `accept` that they used. What cannot be told fails, as a check that could not run does."""
    found, used = [], set()
    for entry in (each for each in of.recipe.settings.runs_on if each.arch in (None, of.collector.image.arch)):
        host, reasons, trial = _judged(of, entry)
        comparisons = []
        for each in reasons:
            accepted = [own for own in of.recipe.settings.accept if policy.matches(own, each.kind, each.subject)]
            used.update(accepted)
            if each.verdict != "fits":
                why = "".join(f" Accepted: {own.reason}" for own in accepted[:1])
                observed = f"{each.verdict}: {each.text}{why}"
                comparisons.append(Comparison(each.title, "fits", observed, False, advisory=bool(accepted)))
        notes = sum(each.verdict == "fits" for each in reasons)
        fits = Comparison(str(host), "fits", "fits" + f", with {notes} note{'s' * (notes > 1)}" * bool(notes), True)
        comparisons = [*(comparisons or [fits]), *(policy.trial_result(trial).comparisons if trial else ())]
        result = Result.of(
            f"runs on {', '.join(filter(None, (str(host), *entry.limits)))}", _KIND, comparisons, str(entry.place)
        )
        is_failed = trial and trial.outcome == "failed"
        found.append(replace(result, output=f"{trial.log}\n{trial.patch}".strip()) if trial and is_failed else result)
    return found, used


def _judged(of: Verification, entry: RunsOn) -> tuple[Host, list[Finding], Trial | None]:
    image, known, settings = of.collector.image, of.recipe.scope.known, of.recipe.settings.trial
    pod = entry.workload(of.recipe.name, settings.env)
    host = replace(entry.host(known), pod=pod.name if pod else None, model=entry.model.name if entry.model else None)
    collector = fit_facts.under(of.collector, pod) if pod else of.collector
    try:
        facts = fit_facts.read(collector, image, known, pod) if pod else of.facts
    except UnreadableError as error:
        facts = unread(error.cause)
    if isinstance(facts, Finding):
        return host, [facts], None
    if entry.limits:
        facts = replace(facts, pod=fit_facts.with_declared(_limited(facts.pod or Pod(), entry), image))
    found, start = facts.judge(host, known), _start(of, entry, pod)
    loaded: tuple[Model, Answer[Loaded]] | None = None
    if entry.model:
        wanted = Model(entry.model.name, of.conditions.of_model(entry))
        loaded = wanted, model.load(of.engine, image, collector, wanted, start, pod)
        found += model.findings(loaded[1], facts.stack, host.gpus, known)
    is_refused = any(each.verdict == "will-not-run" and each.kind.startswith("model-") for each in found)
    if settings.skip or is_refused or not (pod or ((entry.limits or loaded) and (start.args or not is_bare(image)))):
        return host, in_order(found), None
    tried = (
        with_model.run(of.engine, image, start, known, pod, *loaded)
        if loaded
        else in_pod.run(of.engine, image, start, known, pod)
    )
    if tried.trial.outcome == "ran" and tried.trial.finished:
        found = [each.as_note(verdict="fits") if each.kind in _OF_THE_START else each for each in found]
    return host, in_order(found), tried.trial.redacted(Redactor(pod.secrets if pod else ()))


def _limited(pod: Pod, entry: RunsOn) -> Pod:
    security = replace(pod.security, read_only=pod.security.read_only or entry.read_only)
    return replace(pod, security=security, volumes=(*pod.volumes, *(Volume(path, "a tmpfs") for path in entry.tmpfs)))


def _start(of: Verification, entry: RunsOn, pod: Pod | None) -> Start:
    """A pod has its own arguments, and gets only those of the trial's mounts that stand for its volumes."""
    trial, mounts = of.recipe.settings.trial, of.conditions.of_trial
    if pod:
        mounts = tuple(each for each in mounts if any(is_under(each.target, own.path) for own in pod.volumes))
    settings = ContainerSettings(
        user=None if entry.uid is None else str(entry.uid),
        mounts=mounts,
        read_only=entry.read_only,
        tmpfs=entry.tmpfs,
        shared_memory=entry.shared_memory,
        gpu=gpus.of_entry(entry, of.collector.image, of.recipe.scope.known),
    )
    return Start(args=() if pod else trial.args, env=trial.env, timeout=trial.timeout, settings=settings)
