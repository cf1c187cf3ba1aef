from typing import Annotated

import typer

from imgkit import api
from imgkit.cli import options, output, selection
from imgkit.util.errors import UsageError

app = options.new_command()


@app.command()
def show(
    target: options.OptionalTarget = None,
    tools: Annotated[
        bool, typer.Option("--tools", help="Print the source of the tools that Dockerfiles, or TARGET's, carry packed.")
    ] = False,
    variables: options.Set = None,
    base: options.Base = None,
    project: options.Project = None,
    json: options.Json = False,
) -> None:
    """Show a recipe with its vars, variant and parent resolved.

    \b
    Example:
      imgkit show rocm-vllm:source --set vllm=0.21.0
      imgkit show rocm-vllm --tools
    """
    import yaml

    recipe = selection.recipe(target, variables, base, project) if target else None
    if tools and json:
        output.print_json(api.tools(recipe))
    elif tools:
        for tool in api.tools(recipe):
            output.say(f"# ==== {tool.name}, packed with the sha256 {tool.sha256}\n{tool.source}")
    elif not recipe:
        raise UsageError("give a TARGET, or --tools")
    elif json:
        output.print_json(api.show(recipe))
    else:
        output.say(yaml.safe_dump(api.show(recipe), sort_keys=False, allow_unicode=True, width=110).rstrip())
