from pathlib import Path
from typing import Annotated

import typer

from imgkit import api
from imgkit.cli import options, output, selection
from imgkit.util import serialization
from imgkit.util.files import write_whole

app = options.new_command()


@app.command()
def bake(
    targets: options.Targets = None,
    every: options.All = False,
    file: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write it here instead of stdout.")
    ] = None,
    variables: options.Set = None,
    base: options.Base = None,
    network: options.Network = None,
    build_arg: options.BuildArg = None,
    arch: options.Arch = None,
    project: options.Project = None,
) -> None:
    """Export the catalogue as a file for `docker buildx bake`. Its images are tagged as unverified.

    \b
    Example:
      imgkit bake --output docker-bake.json
    """
    recipes = selection.buildable(targets, every or not targets, variables, base, project)
    exported = api.bake(
        recipes, build_args=options.build_args(build_arg), arch=options.arch_name(arch), network=network
    )
    if file:
        write_whole(file, serialization.dumps(exported))
    else:
        output.print_json(exported)
