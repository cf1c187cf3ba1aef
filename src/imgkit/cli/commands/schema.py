from typing import Annotated

import typer

from imgkit.cli import options, output

app = options.new_command()


@app.command()
def schema(json: Annotated[bool, typer.Option("--json", hidden=True)] = True) -> None:
    """Print the JSON Schema of recipes, for an editor's completion.

    \b
    Example:
      imgkit schema > recipe.schema.json
    """
    from imgkit import api

    output.print_json(api.schema())
