from pathlib import Path
from typing import Annotated

import typer

from imgkit.cli import options, output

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
    json: Annotated[bool, typer.Option("--json", hidden=True)] = True,
) -> None:
    """Export the catalogue as a file for `docker buildx bake`. Its images are tagged as unverified.

    \b
    Example:
      imgkit bake --output docker-bake.json
    """
    from imgkit.base import serial
    from imgkit.base.files import write_whole
    from imgkit.build.bake import bake_file

    recipes = options.recipes(targets, every or not targets, variables, base)
    exported = bake_file(recipes, options.build_args(build_arg), options.arch_name(arch), network)
    if file:
        write_whole(file, serial.dumps(exported))
    else:
        output.print_json(exported)
