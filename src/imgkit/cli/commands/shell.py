import subprocess
import sys
from contextlib import ExitStack
from typing import Annotated

import typer

from imgkit import api
from imgkit.cli import options, output, progress, selection
from imgkit.util.errors import EngineError

app = options.new_command()


@app.command()
def shell(
    target: options.Target,
    at: Annotated[
        str | None,
        typer.Option(
            metavar="STEP", help="Its number in a build's progress, or its title; by default the last to fail."
        ),
    ] = None,
    variables: options.Set = None,
    base: options.Base = None,
    network: options.Network = None,
    build_arg: options.BuildArg = None,
    arch: options.Arch = None,
    builder: options.Builder = None,
    context: options.Context = None,
    project: options.Project = None,
    json: Annotated[
        bool, typer.Option("--json", help="Run the commands on stdin, and print their output and exit code as JSON.")
    ] = False,
) -> None:
    """Open a shell in the image as it is before a step. If none has failed and none is named, after the last one.

    The steps above come from the cache. Commands can be piped in, and the exit code is the shell's.

    \b
    Example:
      imgkit shell app
      echo 'pip list' | imgkit shell app --at 'patch fix-import'
    """
    recipe = selection.recipe(target, variables, base, project)
    building = api.BuildOptions(
        network=network,
        build_args=options.build_args(build_arg),
        arch=options.arch_name(arch),
        builder=builder,
        context=context,
    )
    terminal = sys.stdin.isatty() and sys.stdout.isatty() and not json
    with ExitStack() as stack:
        with progress.showing(1) as shown:
            opened = stack.enter_context(api.shell(recipe, at, building, terminal=terminal, progress=shown))
        where = f"before step '{opened.step}' ({opened.place})" if opened.step else "after its last step"
        output.tell(f"imgkit: a shell in {recipe.target}, {where}. Nothing that you change is kept.")
        try:
            done = subprocess.run(opened.argv, capture_output=json, encoding="utf-8", errors="replace")
        except OSError as error:
            raise EngineError(f"cannot run docker: {error.strerror}", advice="`shell` needs that command.") from None
    if json:
        outcome = {"exit_code": done.returncode, "stdout": done.stdout, "stderr": done.stderr}
        output.print_json({"target": recipe.target, "step": opened.step, "place": opened.place, **outcome})
    output.finish([done.returncode if done.returncode >= 0 else 128 - done.returncode])
