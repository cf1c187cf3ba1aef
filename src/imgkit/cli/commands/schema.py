from imgkit import api
from imgkit.cli import options, output

app = options.new_command()


@app.command()
def schema() -> None:
    """Print the JSON Schema of recipes, for an editor's completion.

    \b
    Example:
      imgkit schema > recipe.schema.json
    """
    output.print_json(api.schema())
