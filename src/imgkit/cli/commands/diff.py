from typing import Annotated

import typer

from imgkit import api
from imgkit.cli import options, output, progress
from imgkit.util.text import escaped

app = options.new_command()


@app.command()
def diff(
    before: Annotated[str, typer.Argument(metavar="A", help="The earlier image.")],
    after: Annotated[str, typer.Argument(metavar="B", help="The later image.")],
    under: Annotated[
        str | None, typer.Option(metavar="PATH", help="List each file that changed below this path, and nothing else.")
    ] = None,
    files: Annotated[
        bool, typer.Option("--files/--no-files", help="Compare files and GPU code too, which reads every layer.")
    ] = True,
    pull_size: Annotated[
        bool | None,
        typer.Option("--pull-size/--no-pull-size", help="Say what a node with A pulls; by default, unless --json."),
    ] = None,
    python: options.Python = None,
    source: options.From = None,
    arch: options.ImageArch = None,
    pull: options.Pull = False,
    context: options.Context = None,
    project: options.Project = None,
    json: options.Json = False,
) -> None:
    """Show what changed from one image to another: packages, config, GPU code and files. Downgrades come first.

    \b
    Example:
      imgkit diff team/app:1.2.3 team/app:nightly
      imgkit diff team/app:1.2.3 team/app:nightly --under /app
    """
    changes = api.diff(
        before,
        after,
        under=under,
        files=files,
        pull_size=not json if pull_size is None else pull_size,
        python=python,
        context=context,
        pull=pull,
        progress=progress.notes(),
        project=project,
        source=options.source_name(source),
        arch=options.arch_name(arch),
    )
    if json:
        output.print_json(changes)
    elif any(each.section != "pull" for each in changes):
        output.table((each.kind, each.section, each.name, escaped(each.text)) for each in changes)
    elif under:
        output.say(f"Nothing differs under {under}.")
    else:
        output.say("The images are the same." if files else "The stacks are the same. Files were not compared.")
        for each in changes:
            output.tell(f"Their layers differ, so a node {each.name} pulls {escaped(each.text)}")
