"""`imgkit try`: the trial of any image, with no recipe."""

from imgkit.engine.client import Engine
from imgkit.engine.image import Image
from imgkit.facts import shared_requests
from imgkit.facts.trial import Trial, TrialRun
from imgkit.util.credentials import Redactor, secrets_among
from imgkit.vendors import Platforms
from imgkit.verify.collect.collector import Collector
from imgkit.verify.collect.overview import examine
from imgkit.verify.trial import imports
from imgkit.verify.trial.imports import Importer
from imgkit.verify.trial.run import Start, run_anywhere


def try_image(engine: Engine, image: Image, start: Start, known: Platforms, driver: str | None = None) -> Trial:
    """With no GPU in `start`, an image that is for one gets a common one, with that `driver`."""
    tried = run_anywhere(engine, image, start, known, driver) if start.command(image) else TrialRun.of_bare(())
    trial = tried.trial
    if trial.outcome != "failed" and tried.is_bare:
        trial = _with_imports(engine, image, start, known, tried)
    return trial.redacted(Redactor(secrets_among({**image.env, **start.env})))


def _with_imports(engine: Engine, image: Image, start: Start, known: Platforms, tried: TrialRun) -> Trial:
    """With no recipe to say what was installed on purpose, that is each package which no other requires."""
    environment, of_metadata = tried.environment(image.env), shared_requests.package_metadata(known)
    overview, answers = examine(Collector(engine, image, environment=environment), known, [of_metadata], deep=False)
    if not overview.stack.python:
        return tried.trial
    as_user = Collector(engine, image, settings=start.on(None).settings, environment=environment)
    importer = Importer(as_user, known, start.timeout, start.env, start.settings.mounts)
    return importer.packages(tried.trial, imports.outermost(answers[of_metadata].facts, overview.stack.python), ())
