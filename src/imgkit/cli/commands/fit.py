from typing import Annotated

import typer

from imgkit import api
from imgkit.cli import options, output, progress

app = options.new_command()


@app.command()
def fit(
    image: options.AnyImage,
    gpu: Annotated[
        str | None, typer.Option(metavar="NAME", help="A product (H100, MI300X) or a target (sm_90, gfx942).")
    ] = None,
    driver: Annotated[
        str | None, typer.Option(metavar="VERSION", help="NVIDIA's driver (580.65.06) or its branch (580).")
    ] = None,
    uid: Annotated[int | None, typer.Option(metavar="N", help="The user that runs it; by default its own.")] = None,
    arch: Annotated[options.Architecture | None, typer.Option(help="The host's CPU architecture.")] = None,
    host: Annotated[bool, typer.Option("--host", help="Ask the engine's host for its GPUs, driver and CPU.")] = False,
    reread: Annotated[bool, typer.Option("--reread", help="Read the image even if it has a stored report.")] = False,
    python: options.Python = None,
    source: options.From = None,
    pull: options.Pull = False,
    context: options.Context = None,
    project: options.Project = None,
    json: options.Json = False,
) -> None:
    """Tell whether any image will run on a GPU, a driver or a user, with no hardware. Exits 0 only if it fits.

    With no host described, show what the image needs.

    \b
    Example:
      imgkit fit vllm/vllm-openai:v0.21.0 --gpu H100 --driver 570.86 --uid 1000
    """
    found = api.fit(
        image,
        gpu=gpu,
        driver=driver,
        uid=uid,
        arch=options.arch_name(arch),
        host=host,
        reread=reread,
        python=python,
        source=options.source_name(source),
        context=context,
        pull=pull,
        progress=progress.notes(),
        project=project,
    )
    if json:
        output.print_json(found)
    else:
        asked = str(found.host)
        output.table(found.needs.rows() if found.needs and not asked else ())
        said = found.reasons + found.notes
        output.table(
            (str(each.verdict) if each in found.reasons else "note", f"{each.title}\n{each.text}") for each in said
        )
        if asked:
            by = ", by its stored report" if found.read_from == "report" else ""
            output.say("\n" * bool(said) + f"{found.verdict}: {found.reference} on {asked}{by}")
    output.finish([int(found.verdict != "fits")])
