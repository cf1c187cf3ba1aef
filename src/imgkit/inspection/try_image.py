"""`imgkit try`: the trial of any image, with no recipe."""

from dataclasses import replace

from imgkit.engine.client import Engine
from imgkit.engine.image import Image
from imgkit.facts import shared_requests
from imgkit.facts.trial import Trial, TrialRun
from imgkit.fit import host
from imgkit.fit.verdict import in_order
from imgkit.kubernetes.model import Pod
from imgkit.util.credentials import Redactor, secrets_among
from imgkit.vendors import Platforms
from imgkit.verify import fit_facts, model
from imgkit.verify.collect.collector import Collector
from imgkit.verify.collect.entrypoint import is_bare
from imgkit.verify.collect.overview import examine
from imgkit.verify.model import Model
from imgkit.verify.trial import imports, in_pod, with_model
from imgkit.verify.trial.imports import Importer
from imgkit.verify.trial.run import Start


def try_image(
    engine: Engine,
    image: Image,
    start: Start,
    known: Platforms,
    pod: Pod | None = None,
    wanted: Model | None = None,
    driver: str | None = None,
) -> Trial:
    if wanted:
        tried = _with_model(engine, image, start, known, pod, wanted, driver)
    elif pod or start.command(image):
        tried = in_pod.run(engine, image, start, known, pod, driver)
    else:
        tried = TrialRun.of_bare(())
    trial = tried.trial
    if trial.outcome != "failed" and tried.is_bare and not (pod or wanted):
        trial = _with_imports(engine, image, start, known, tried)
    return trial.redacted(
        Redactor(
            [*secrets_among({**image.env, **(pod.env if pod else {}), **start.env}), *(pod.secrets if pod else ())]
        )
    )


def _with_model(
    engine: Engine, image: Image, start: Start, known: Platforms, pod: Pod | None, wanted: Model, driver: str | None
) -> TrialRun:
    """A start would not show what is misread with no error, so the model is loaded first."""
    collector = fit_facts.under(Collector(engine, image), pod) if pod else Collector(engine, image)
    overview, _ = examine(collector, known, [], deep=False)
    loaded = model.load(engine, image, collector, wanted, start, pod)
    on = (host.find(start.settings.gpu.name, known),) if start.settings.gpu else ()
    found = in_order(model.findings(loaded, overview.stack, on, known))
    said = [f"{each.title} {each.evidence}" for each in found]
    if found and found[0].verdict == "will-not-run":
        failed = Trial(
            outcome="failed", reached="the image does not load the model", cause=said[0], supply=found[0].cure
        )
        return TrialRun(replace(failed, warnings=tuple(said[1:])))
    if pod or start.args or not is_bare(image):
        tried = with_model.run(engine, image, start, known, pod, wanted, loaded, driver)
    elif found and found[0].verdict == "unknown":
        tried = TrialRun(
            Trial(outcome="incomplete", reached="the model was not loaded, and the image has nothing to start")
        )
    else:
        tried = TrialRun(Trial(outcome="ran", reached="it loads the model, and has nothing to start"))
    return replace(tried, trial=replace(tried.trial, warnings=(*said, *tried.trial.warnings)))


def _with_imports(engine: Engine, image: Image, start: Start, known: Platforms, tried: TrialRun) -> Trial:
    """With no recipe to say what was installed on purpose, that is each package which no other requires."""
    environment, of_metadata = tried.environment(image.env), shared_requests.package_metadata(known)
    overview, answers = examine(Collector(engine, image, environment=environment), known, [of_metadata], deep=False)
    if not overview.stack.python:
        return tried.trial
    settings = replace(start.settings, read_only=False, gpu=None)
    as_user = Collector(engine, image, settings=settings, environment=environment)
    importer = Importer(as_user, known, start.timeout, start.env, start.settings.mounts)
    return importer.packages(tried.trial, imports.outermost(answers[of_metadata].facts, overview.stack.python), ())
