"""A verification's trial: starting the image's command as the recipe says, and what that tells of its environment."""

from dataclasses import replace

from imgkit.checks.check import Check
from imgkit.engine.client import Engine
from imgkit.engine.container import ContainerSettings
from imgkit.engine.image import Image
from imgkit.facts.service import Serve
from imgkit.facts.trial import Trial, TrialRun
from imgkit.guest.probe.environment import Environment
from imgkit.recipe.keys import Settings
from imgkit.recipe.model import Recipe
from imgkit.vendors.hardware import Attachment
from imgkit.verify.collect import entrypoint
from imgkit.verify.options import Conditions


def trial(engine: Engine, recipe: Recipe, image: Image, conditions: Conditions) -> TrialRun:
    settings = recipe.settings.trial
    if settings.skip:
        return TrialRun(Trial(outcome="skipped", reached="it was not started", cause=" ".join(settings.skip.split())))
    if entrypoint.is_bare(image) and not settings.args and not conditions.service:
        return TrialRun.of_bare((*image.entrypoint, *image.cmd))
    from imgkit.verify.trial import gpus
    from imgkit.verify.trial.run import Start, run, run_anywhere, run_on_each

    container = ContainerSettings(mounts=conditions.of_trial)
    start = Start(args=settings.args, env=settings.env, timeout=settings.timeout, settings=container)
    known, check = recipe.scope.known, conditions.service
    if check and check.is_simulated:
        return service(engine, recipe, image, conditions, check)
    simulated = gpus.of_recipe(engine, recipe, image)
    if check:
        # Its requests may need true answers, so it gets no simulated GPU unless it asks for one.
        served = service(engine, recipe, image, conditions, check)
        if not simulated or served.trial.outcome == "failed":
            return served
        start = replace(start, env={**settings.env, **check.env})
        return replace(served, trial=run_on_each(engine, image, start, known, simulated).trial)
    tried = (
        run_on_each(engine, image, start, known, simulated) if simulated else run_anywhere(engine, image, start, known)
    )
    if tried.program or not image.entrypoint or tried.trial.outcome == "failed":
        return tried
    # An entrypoint that refuses to serve without a device often still runs any other command, in its environment.
    other = replace(start, args=(recipe.settings.python, "-c", ""), timeout=min(settings.timeout, 10))
    program = run(engine, image, other, known).program
    return replace(tried, program=program, is_other=True) if program and program.argv[1:] == other.args[1:] else tried


def service(
    engine: Engine,
    recipe: Recipe,
    image: Image,
    conditions: Conditions,
    check: Check,
    devices: Attachment | None = None,
) -> TrialRun:
    """The one that is the trial gets the trial's settings too."""
    from imgkit.verify.trial import gpus
    from imgkit.verify.trial.run import Start, run, run_on_each

    request, settings = check.request(recipe.scope), recipe.settings.trial
    serve, user = request.question, None if check.uid is None else str(check.uid)
    assert isinstance(serve, Serve)
    container = ContainerSettings(user=user, attachment=devices, mounts=conditions.of_check(check))
    start = Start(args=serve.argv, env=check.env, timeout=check.timeout, settings=container, files=serve.files)
    if check is conditions.service:
        timeout = (
            max(settings.timeout, check.timeout) if settings.timeout != Settings().trial.timeout else check.timeout
        )
        start = replace(start, args=settings.args, env={**settings.env, **check.env}, timeout=timeout)
    if check.is_simulated:
        return run_on_each(engine, image, start, recipe.scope.known, gpus.of_check(engine, recipe, image), serve)
    return run(engine, image, start, recipe.scope.known, serve)


def environment(recipe: Recipe, image: Image, tried: TrialRun) -> Environment | None:
    """None where the trial did not show it. A recipe that names its `python` keeps that."""
    is_named = recipe.settings.python != Settings().python
    if not tried.program:
        return Environment() if is_named else None
    found = tried.environment(image.env)
    return found._replace(python="") if is_named else found
