from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from imgkit import api
from imgkit.cli import options, output, progress
from imgkit.util.files import write_whole
from imgkit.util.text import escaped, size_text

app = options.new_command()
Row = tuple[int, str, str]


@app.command()
def size(
    image: options.AnyImage,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="How many rows to show in each list.")] = 10,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a picture of it as one web page.")] = None,
    gpu: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Say what pruning for such GPUs would save.")
    ] = None,
    source: options.From = None,
    arch: options.ImageArch = None,
    pull: options.Pull = False,
    context: options.Context = None,
    project: options.Project = None,
    json: options.Json = False,
) -> None:
    """Show where an image's bytes are: by step, by package and by GPU target, and what is waste.

    \b
    Example:
      imgkit size team/app:nightly --html size.html
    """
    found = api.size(
        image,
        source=options.source_name(source),
        arch=options.arch_name(arch),
        context=context,
        pull=pull,
        progress=progress.notes(),
        gpus=gpu or (),
        project=project,
    )
    if json:
        output.print_json(found)
    else:
        _print(image, found, top)
    if html:
        write_whole(html, api.size_html(image, found))


def _print(image: str, found: api.Size, top: int) -> None:
    pull = f" It is {size_text(found.stored)} to download." if found.stored and found.stored < found.bytes else ""
    output.say(f"{image} is {size_text(found.bytes)} unpacked, of which {size_text(found.wasted)} is waste.{pull}")
    if found.prunable is not None:
        whole = " with the base repacked too" * any(each.is_base for each in found.steps)
        output.say(f"Pruning{whole} would leave out {size_text(found.prunable)} of kernel files for other GPUs.")
    steps = sorted((each for each in found.steps if each.bytes), key=lambda each: -each.bytes)
    steps[:top] = sorted(steps[:top], key=lambda each: each.step)
    _list(
        "By step",
        top,
        [(each.bytes, f"step {each.step}" + " (base)" * each.is_base, each.instruction[:100]) for each in steps],
    )
    parts = [
        (
            each.bytes,
            each.name,
            ("in no package" if each.kind == "folder" else f"{escaped(each.version)}, {each.kind} package")
            + (f", with {size_text(each.gpu_code)} of GPU code" if each.gpu_code else ""),
        )
        for each in found.parts
    ]
    _list("By package", top, parts)
    _list(
        "GPU code by target",
        top,
        [(each.bytes, each.target, escaped(", ".join(each.owners))) for each in found.gpu_code],
    )
    _list("Waste", top, [(each.bytes, each.kind, f"{escaped(each.subject)}\n{each.cure}") for each in found.worst])


def _list(title: str, top: int, rows: Sequence[Row]) -> None:
    if rows:
        rest = [(sum(row[0] for row in rows[top:]), f"{len(rows) - top} more", "")] if rows[top:] else []
        output.say(f"\n{title}")
        output.table([(size_text(size).rjust(8), *texts) for size, *texts in (*rows[:top], *rest)], "  ")
