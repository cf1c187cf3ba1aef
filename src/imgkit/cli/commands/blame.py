from typing import Annotated

import typer

from imgkit import api
from imgkit.cli import options, output, progress

app = options.new_command()


@app.command()
def blame(
    image: options.AnyImage,
    package: Annotated[
        str, typer.Argument(metavar="WHAT", help="A package; nccl, rccl, hccl or ixccl; or a path, in which * matches.")
    ],
    source: options.From = None,
    arch: options.ImageArch = None,
    pull: options.Pull = False,
    context: options.Context = None,
    project: options.Project = None,
    json: options.Json = False,
) -> None:
    """Name each step that installed, changed or removed a package, a collective library or a path.

    \b
    Example:
      imgkit blame team/app:nightly nccl
      imgkit blame team/app:nightly /root/weights.tar
    """
    events = api.blame(
        image,
        package,
        context=context,
        pull=pull,
        progress=progress.notes(),
        project=project,
        source=options.source_name(source),
        arch=options.arch_name(arch),
    )
    if json:
        output.print_json(events)
        return
    rows = [
        (
            f"step {each.step}",
            each.action,
            each.version or "",
            f"{each.instruction[:200]}\n{each.where}" + (f": {each.detail}" if each.detail else ""),
        )
        for each in events
    ]
    nothing = f"No layer of {image} has {package}."
    if "*" not in package:
        nothing += f" Only a whole name matches: for a part of a file's name, try '{package}*'."
    output.table(rows or [(nothing,)])
