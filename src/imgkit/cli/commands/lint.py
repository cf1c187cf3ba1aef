from typing import Annotated

import typer

from imgkit import api
from imgkit.cli import options, output, selection

app = options.new_command()


@app.command()
def lint(
    targets: options.Targets = None,
    every: options.All = False,
    strict: Annotated[bool, typer.Option("--strict", help="Exit 1 on advice too.")] = False,
    variables: options.Set = None,
    base: options.Base = None,
    project: options.Project = None,
    json: options.Json = False,
) -> None:
    """Find, before a long build, what makes a recipe fragile. Exits 1 on anything but advice.

    \b
    Example:
      imgkit lint rocm-vllm
    """
    findings = api.lint(selection.recipes(targets, every or not targets, variables, base, project))
    if json:
        output.print_json([vars(each) | {"rule": each.rule, "message": each.message} for each in findings])
    else:
        output.say("\n".join(f"{each.place}: {each.rule}: {each.message}" for each in findings) or "No findings.")
    output.finish([int(any(strict or each.exit_code for each in findings))])
