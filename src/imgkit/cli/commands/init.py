from typing import Annotated

import typer

from imgkit.cli import options, output

app = options.new_command()


@app.command()
def init(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The new recipe's name.")],
    extends: Annotated[str | None, typer.Option(metavar="TARGET", help="A recipe to add to.")] = None,
    base: options.Base = None,
    platform: Annotated[str | None, typer.Option(metavar="NAME", help="cuda, rocm, ascend, iluvatar or cpu.")] = None,
    project: options.Project = None,
    json: options.Json = False,
) -> None:
    """Start a recipe in recipes/NAME that builds and verifies as it is.

    \b
    Example:
      imgkit init my-image --extends rocm-vllm
    """
    from imgkit import api

    path = api.init(name, extends=extends, base=base, platform=platform, project=project)
    if json:
        output.print_json({"name": name, "path": path})
    else:
        output.say(f"Wrote {path}. Edit it, then run: imgkit build {name}")
