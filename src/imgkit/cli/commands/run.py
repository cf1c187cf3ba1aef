import os
import shlex
import sys
from typing import Annotated

import typer

from imgkit.base.errors import CheckError, EngineError
from imgkit.cli import options, output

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
    json: options.Json = False,
) -> None:
    """Start the image with its platform's devices and mounts.

    \b
    Example:
      imgkit run rocm-vllm -v /data/qwen:/model:ro -p 8000:8000 -- /model
    """
    from dataclasses import replace

    from imgkit.platforms import hardware

    recipe = options.recipe(target, variables, base)
    image, context = image or recipe.tag, context or recipe.settings.verify_context or recipe.settings.context
    only_print = only_print or json
    platform = replace(recipe.platform, run=type(recipe.platform.run)()) if no_device else recipe.platform
    podman = False
    if only_print:
        attachment = hardware.on_this_host(platform.run)
    else:
        from imgkit.engine.client import Engine
        from imgkit.engine.survey import survey

        engine = Engine(context)
        attachment, podman = survey(engine, engine.image(image), platform), engine.is_podman
        if lack := attachment.lack(platform):
            raise CheckError(lack, advice="Install the vendor's driver, or use --no-device.")
    attachment = replace(attachment, settings=replace(platform.run, network=network or platform.run.network))
    passed = {"--volume": volume, "--env": env, "--publish": publish}
    argv = [
        "docker",
        *(["--context", context] if context else []),
        "run",
        "--rm",
        "-it" if sys.stdin.isatty() else "-i",
    ]
    argv += attachment.flags(podman) + [
        word for flag, specs in passed.items() for spec in specs or () for word in (flag, spec)
    ]
    argv += [image, *(arguments or ())]
    if json:
        output.print_json({"argv": argv, "missing": attachment.missing})
    elif only_print:
        print(shlex.join(argv))
    else:
        try:
            os.execvp(argv[0], argv)  # so that the terminal, signals and the exit code are the container's
        except OSError as error:
            raise EngineError(f"cannot run docker: {error.strerror}", advice="--print shows the command.") from None
