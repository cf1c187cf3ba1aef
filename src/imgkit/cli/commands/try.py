from typing import Annotated

import typer

from imgkit import api
from imgkit.cli import options, output, progress, reports

app = options.new_command()


@app.command()
def try_image(
    image: Annotated[str, typer.Argument(metavar="IMAGE", help="A reference; it is pulled if the engine lacks it.")],
    args: Annotated[
        list[str] | None, typer.Argument(metavar="[-- ARGS]", help="In place of the image's own command.")
    ] = None,
    env: Annotated[list[str] | None, typer.Option("--env", "-e", metavar="KEY=VALUE", help="Set a variable.")] = None,
    volume: options.Volume = None,
    gpu: Annotated[str | None, typer.Option(metavar="NAME", help="Simulate this GPU, such as H100.")] = None,
    driver: Annotated[str | None, typer.Option(metavar="VERSION", help="Simulate this driver, such as 580.")] = None,
    uid: Annotated[int | None, typer.Option(min=0, metavar="N", help="Run as this numeric user.")] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="Make the image's files read-only.")] = False,
    tmpfs: Annotated[list[str] | None, typer.Option(metavar="PATH", help="Give it an empty, writable folder.")] = None,
    memory: Annotated[str | None, typer.Option(metavar="SIZE", help="Its memory; needing more is a failure.")] = None,
    shm_size: Annotated[str | None, typer.Option(metavar="SIZE", help="Its shared memory, likewise.")] = None,
    pod: Annotated[
        str | None, typer.Option(metavar="FILE", help="Start it as this workload would; - is stdin.")
    ] = None,
    container: options.Container = None,
    model: Annotated[
        str | None, typer.Option(metavar="DIR", help="Load this model, and serve it with dummy weights.")
    ] = None,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="When to leave a command that is busy.")] = 120,
    pull: options.Pull = False,
    context: options.Context = None,
    project: options.Project = None,
    json: options.Json = False,
) -> None:
    """Start any image's command with no network, and say how far it gets. Exits 0 only if it ran.

    \b
    Example:
      imgkit try imgkit/app -v ./models/tiny:/models/tiny -- /models/tiny
    """
    trial = api.try_image(
        image,
        args or (),
        env=options.variables("-e", env),
        mounts=volume or (),
        gpu=gpu,
        driver=driver,
        uid=uid,
        read_only=read_only,
        tmpfs=tmpfs or (),
        memory=memory,
        shm_size=shm_size,
        pod=pod,
        container=container,
        model=model,
        timeout=timeout,
        context=context,
        pull=pull,
        progress=progress.notes(),
        project=project,
    )
    if json:
        output.print_json(trial)
    else:
        reports.quote(trial.log)
        rows = [("simulated", each.text) for each in trial.simulated]
        rows += [("memory", str(trial.model_memory))] if trial.model_memory else []
        output.table([*rows, *(("warning", each) for each in trial.warnings), (trial.outcome, trial.text)])
        if trial.patch:
            output.say(f"\n{trial.patch.rstrip()}")
    output.finish([int(trial.outcome != "ran")])
