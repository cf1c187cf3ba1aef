import sys
from typing import Annotated

import typer

from imgkit import api
from imgkit.cli import options, output, selection
from imgkit.util.errors import CheckError, UsageError

app = options.new_command()


@app.command()
def render(
    targets: options.Targets = None,
    every: options.All = False,
    stdout: Annotated[bool, typer.Option("--stdout", help="Print the Dockerfile instead of writing it.")] = False,
    check: Annotated[bool, typer.Option("--check", help="Write nothing; exit 1 if images/ is stale.")] = False,
    variables: options.Set = None,
    base: options.Base = None,
    project: options.Project = None,
    json: options.Json = False,
) -> None:
    """Write each target's Dockerfile under images/.

    \b
    Example:
      imgkit render rocm-vllm --stdout
    """
    if stdout and (check or json):
        raise UsageError("--stdout goes with neither --check nor --json")
    recipes = selection.buildable(targets, every, variables, base, project)
    if stdout:
        sys.stdout.buffer.write("\n".join(map(api.render, recipes)).encode())
        return
    results = api.write_dockerfiles(recipes, check=check, prune=every)
    if json:
        output.print_json(results)
    else:
        output.table((result.state, str(result.path)) for result in results)
    if check and any(result.state != "current" for result in results):
        raise CheckError("images/ is stale", advice="Run this without --check, and commit the result.")
