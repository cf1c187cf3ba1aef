from imgkit import api
from imgkit.cli import options, output

app = options.new_command()


@app.command()
def list_recipes(
    project: options.Project = None,
    json: options.Json = False,
) -> None:
    """List the recipes of the project and the built-in ones.

    \b
    Example:
      imgkit list --json
    """
    found = api.list_targets(project=project)
    if json:
        output.print_json(found.targets)
    else:
        output.table((each.target, each.platform, each.description) for each in found.targets)
    for error in found.errors:
        output.complain(str(error))
    output.finish(error.exit_code for error in found.errors)
