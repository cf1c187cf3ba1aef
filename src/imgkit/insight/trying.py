"""`imgkit try`: the trial of any image, with no recipe."""

from imgkit.base.credentials import Redactor, secrets_among
from imgkit.engine.client import Engine
from imgkit.engine.image import Image
from imgkit.facts import requests
from imgkit.facts.trial import Trial, Tried
from imgkit.platforms import Platforms
from imgkit.verify.collect.collector import Collector
from imgkit.verify.examination import examine
from imgkit.verify.trial import importing
from imgkit.verify.trial.importing import Importer
from imgkit.verify.trial.run import Start, run


def try_image(engine: Engine, image: Image, start: Start, known: Platforms) -> Trial:
    tried = run(engine, image, start, known) if start.command(image) else Tried.of_bare(())
    trial = tried.trial
    if trial.outcome != "failed" and tried.is_bare:
        trial = _with_imports(engine, image, start, known, tried)
    return trial.redacted(Redactor(secrets_among({**image.env, **start.env})))


def _with_imports(engine: Engine, image: Image, start: Start, known: Platforms, tried: Tried) -> Trial:
    """With no recipe to say what was installed on purpose, that is each package which no other requires."""
    environment, of_metadata = tried.environment(image.env), requests.package_metadata(known)
    overview, answers = examine(Collector(engine, image, environment=environment), known, [of_metadata], deep=False)
    if not overview.stack.python:
        return tried.trial
    as_user = Collector(engine, image, settings=start.settings, environment=environment)
    importer = Importer(as_user, known, start.timeout, start.env, start.settings.mounts)
    return importer.packages(tried.trial, importing.outermost(answers[of_metadata].facts, overview.stack.python), ())
