import os
import shlex
import sys
from typing import Annotated

import typer

from imgkit import api
from imgkit.cli import options, output, selection
from imgkit.util.errors import EngineError

app = options.new_command()


@app.command()
def run(
    target: options.Target,
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[-- ARGS]", help="Arguments for the container.")
    ] = None,
    only_print: Annotated[
        bool, typer.Option("--print", help="Print the docker command instead of running it.")
    ] = False,
    image: Annotated[
        str | None, typer.Option(metavar="REF", help="The image; by default the target's own tag.")
    ] = None,
    volume: Annotated[
        list[str] | None, typer.Option("--volume", "-v", metavar="SPEC", help="As for docker run.")
    ] = None,
    env: Annotated[list[str] | None, typer.Option("--env", "-e", metavar="SPEC", help="As for docker run.")] = None,
    publish: Annotated[
        list[str] | None, typer.Option("--publish", "-p", metavar="SPEC", help="As for docker run.")
    ] = None,
    network: Annotated[str | None, typer.Option(metavar="NAME", help="As for docker run.")] = None,
    no_device: Annotated[bool, typer.Option("--no-device", help="Attach no hardware.")] = False,
    variables: options.Set = None,
    base: options.Base = None,
    context: options.Context = None,
    project: options.Project = None,
    json: options.Json = False,
) -> None:
    """Start the image with its platform's devices and mounts.

    \b
    Example:
      imgkit run rocm-vllm -v /data/qwen:/model:ro -p 8000:8000 -- /model
    """
    wanted = api.RunOptions(
        image=image,
        arguments=arguments or (),
        volumes=volume or (),
        env=env or (),
        publish=publish or (),
        network=network,
        device=not no_device,
        terminal=sys.stdin.isatty(),
        offline=only_print or json,
        context=context,
    )
    command = api.run_command(selection.recipe(target, variables, base, project), wanted)
    if json:
        output.print_json(command)
    elif only_print:
        print(shlex.join(command.argv))
    else:
        try:
            os.execvp(
                command.argv[0], command.argv
            )  # so that the terminal, signals and the exit code are the container's
        except OSError as error:
            raise EngineError(f"cannot run docker: {error.strerror}", advice="--print shows the command.") from None
