from pathlib import Path
from typing import Annotated

import typer

from imgkit import api
from imgkit.cli import options, output, progress

app = options.new_command()


@app.command()
def init(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The new recipe's name.")],
    dockerfile: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Keep this Dockerfile, and write checks for what it builds.")
    ] = None,
    build_context: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Its context; by default the folder that has what it copies.")
    ] = None,
    target: Annotated[
        str | None, typer.Option(metavar="STAGE", help="Its stage to build; by default the last.")
    ] = None,
    build_arg: options.BuildArg = None,
    no_build: Annotated[bool, typer.Option("--no-build", help="Do not build it, and so write no checks.")] = False,
    image: Annotated[
        str | None, typer.Option(metavar="REF", help="Write checks that hold what this image has.")
    ] = None,
    extends: Annotated[str | None, typer.Option(metavar="TARGET", help="A recipe to add to.")] = None,
    base: options.Base = None,
    platform: Annotated[str | None, typer.Option(metavar="NAME", help="cuda, rocm, ascend, iluvatar or cpu.")] = None,
    network: options.Network = None,
    quiet: options.Quiet = False,
    project: options.Project = None,
    json: options.Json = False,
) -> None:
    """Start a recipe in recipes/NAME that builds and verifies as it is.

    \b
    Example:
      imgkit init my-image --dockerfile Dockerfile
      imgkit init my-image --extends rocm-vllm
    """
    with progress.showing(1, quiet) as shown:
        path = api.init(
            name,
            extends=extends,
            base=base,
            platform=platform,
            project=project,
            image=image,
            dockerfile=dockerfile,
            build_context=build_context,
            target=target,
            build_args=options.build_args(build_arg),
            build=not no_build,
            network=network,
            progress=shown,
        )
    if json:
        output.print_json({"name": name, "path": path})
    else:
        output.say(f"Wrote {path}. Edit it, then run: imgkit build {name}")
