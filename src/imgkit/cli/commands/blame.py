from typing import Annotated

import typer

from imgkit.cli import options, output, progress

app = options.new_command()


@app.command()
def blame(
    image: options.ImageName,
    package: Annotated[
        str, typer.Argument(metavar="PACKAGE", help="A Python or Debian package, or nccl, rccl, hccl or ixccl.")
    ],
    pull: options.Pull = False,
    context: options.Context = None,
    project: options.Project = None,
    json: options.Json = False,
) -> None:
    """Name each step that installed, changed or removed a package or a collective library.

    \b
    Example:
      imgkit blame team/app:nightly nccl
    """
    from imgkit import api

    events = api.blame(image, package, context=context, pull=pull, progress=progress.notes(), project=project)
    if json:
        output.print_json(events)
        return
    rows = [
        (
            f"step {each.step}",
            each.action,
            each.version or "",
            f"{each.instruction[:200]}\nin {each.where} {each.detail}".rstrip(),
        )
        for each in events
    ]
    output.table(rows or [(f"No layer of {image} has {package}.",)])
