from pathlib import Path
from typing import Annotated

import typer

from imgkit import api
from imgkit.cli import options, output, progress
from imgkit.util import serialization
from imgkit.util.errors import CheckError
from imgkit.util.files import write_whole

app = options.new_command()


@app.command()
def inspect(
    image: options.AnyImage,
    sbom: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a CycloneDX bill of materials.")] = None,
    imports: Annotated[bool, typer.Option("--imports", help="Also import each package with compiled code.")] = False,
    notes: Annotated[bool, typer.Option("--notes", help="Also show the notes that ask for no action.")] = False,
    python: options.Python = None,
    source: options.From = None,
    arch: options.ImageArch = None,
    pull: options.Pull = False,
    context: options.Context = None,
    project: options.Project = None,
    json: options.Json = False,
) -> None:
    """Show any image's accelerator stack and its faults. Exits 1 if something will break.

    \b
    Example:
      imgkit inspect vllm/vllm-openai-rocm:v0.21.0 --sbom sbom.json
    """
    found = api.inspect(
        image,
        python=python,
        context=context,
        pull=pull,
        progress=progress.notes(),
        project=project,
        imports=imports,
        source=options.source_name(source),
        arch=options.arch_name(arch),
    )
    if json:
        output.print_json(found)
    else:
        output.table(found.stack.rows())
        output.say()
        output.table(
            (each.severity, "\n".join(filter(None, (f"{each.subject}: {each.evidence}", each.cure))))
            for each in found.faults + found.notes
            if notes or not each.minor
        )
        if minor := 0 if notes else sum(each.minor for each in found.notes):
            output.say(f"--notes shows {minor} more, which ask{'s' * (minor == 1)} for no action.")
        if not found.faults:
            output.say("No faults.")
    if sbom:
        write_whole(sbom, serialization.dumps(api.sbom(found)))
    if found.faults:
        raise CheckError(f"{image} has {len(found.faults)} fault{'s' * (len(found.faults) > 1)}")
