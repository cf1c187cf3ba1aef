from typing import Annotated

import typer

from imgkit import api
from imgkit.cli import options, output, progress
from imgkit.util.text import escaped, size_text

app = options.new_command()


@app.command()
def repack(
    image: options.AnyImage,
    to: Annotated[str, typer.Option(metavar="REF", help="Its new name: in that registry, or else in the engine.")],
    like: options.Like = None,
    gpu: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Leave out the kernel files that no such GPU can use.")
    ] = None,
    caches: Annotated[bool, typer.Option("--caches/--no-caches", help="Keep installers' caches.")] = True,
    base: Annotated[bool, typer.Option("--base", help="Repack the base of an image that imgkit built, too.")] = False,
    source: options.From = None,
    arch: options.ImageArch = None,
    context: options.Context = None,
    project: options.Project = None,
    json: options.Json = False,
) -> None:
    """Write an image again as reproducible layers that follow its packages, so that nodes pull only what changed.

    \b
    Example:
      imgkit repack team/app:built --to registry.example.com/team/app:2 --like registry.example.com/team/app:1
    """
    done = api.repack(
        image,
        to,
        like=like,
        gpus=gpu or (),
        caches=caches,
        base=base,
        source=options.source_name(source),
        arch=options.arch_name(arch),
        context=context,
        progress=progress.notes(),
        project=project,
    )
    if json:
        output.print_json(done)
        return
    output.table(
        ("reused" if each.reused else "written", size_text(each.bytes).rjust(8), escaped(each.title))
        for each in done.layers
    )
    output.say(f"\n{done.image} has {len(done.layers)} layers{f' above {done.kept} of its base' * bool(done.kept)}.")
    if gpu or not caches:
        output.say(f"{size_text(done.pruned)} were left out.")
    if done.pull:
        output.say(done.pull.text)
