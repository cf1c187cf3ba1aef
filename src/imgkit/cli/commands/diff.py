from typing import Annotated

import typer

from imgkit.cli import options, output, progress

app = options.new_command()


@app.command()
def diff(
    before: Annotated[str, typer.Argument(metavar="A", help="The earlier image.")],
    after: Annotated[str, typer.Argument(metavar="B", help="The later image.")],
    python: options.Python = None,
    source: options.From = None,
    arch: options.ImageArch = None,
    pull: options.Pull = False,
    context: options.Context = None,
    project: options.Project = None,
    json: options.Json = False,
) -> None:
    """Show what changed in the stack from one image to another, downgrades first.

    \b
    Example:
      imgkit diff team/app:1.2.3 team/app:nightly
    """
    from imgkit import api

    changes = api.diff(
        before,
        after,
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
    else:
        output.table(
            [(each.kind, each.section, each.name, each.text) for each in changes] or [("The stacks are the same.",)]
        )
