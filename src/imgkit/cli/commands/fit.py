from typing import TYPE_CHECKING, Annotated

import typer

from imgkit import api
from imgkit.cli import options, output, progress
from imgkit.util.findings import Finding
from imgkit.util.text import some

if TYPE_CHECKING:
    from imgkit.api import Fit

app = options.new_command()


@app.command()
def fit(
    image: options.AnyImage,
    gpu: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A product (H100, MI300X) or a target (sm_90, gfx942).")
    ] = None,
    driver: Annotated[
        list[str] | None, typer.Option(metavar="VERSION", help="NVIDIA's driver (580.65.06) or its branch (580).")
    ] = None,
    uid: Annotated[
        list[int] | None, typer.Option(metavar="N", help="The user that runs it; by default its own.")
    ] = None,
    arch: Annotated[list[options.Architecture] | None, typer.Option(help="The host's CPU architecture.")] = None,
    pod: Annotated[list[str] | None, typer.Option(metavar="FILE", help="A Kubernetes workload; - is stdin.")] = None,
    container: options.Container = None,
    nodes: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="What `kubectl get nodes -o json` prints.")
    ] = None,
    model: Annotated[
        list[str] | None, typer.Option(metavar="DIR", help="A model's folder. It needs no weights.")
    ] = None,
    host: Annotated[bool, typer.Option("--host", help="Ask the engine's host for its GPUs, driver and CPU.")] = False,
    reread: Annotated[bool, typer.Option("--reread", help="Read the image even if it has a stored report.")] = False,
    python: options.Python = None,
    source: options.From = None,
    pull: options.Pull = False,
    context: options.Context = None,
    project: options.Project = None,
    json: options.Json = False,
) -> None:
    """Tell whether any image will run on a host, in a pod or with a model. Exits 0 only if it fits.

    Options that are repeated are judged in every combination. With none, show what the image needs.

    \b
    Example:
      imgkit fit vllm/vllm-openai:v0.21.0 --gpu H100 --driver 570.86 --uid 1000
    """
    found = api.fit(
        image,
        gpu=gpu,
        driver=driver,
        uid=uid,
        arch=[each.value for each in arch or ()],
        pod=pod,
        container=container,
        nodes=nodes,
        model=model,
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
    elif found.hosts[1:] or nodes:
        _show_several(found)
    else:
        asked = str(found.host)
        output.table(found.needs.rows() if found.needs and not asked else ())
        said = found.reasons + found.notes
        output.table((_label(each), f"{each.title}\n{each.text}") for each in said)
        if asked:
            output.say("\n" * bool(said) + f"{found.verdict}: {found.reference} on {asked}{_by(found)}")
    output.finish([int(found.verdict != "fits")])


def _show_several(found: "Fit") -> None:
    """Each reason is given once, and the table of hosts refers to it by its number."""
    said = found.reasons + found.notes
    output.table((f"[{number}]", _label(each), f"{each.title}\n{each.text}") for number, each in enumerate(said, 1))
    output.say("\n" * bool(said) + f"{found.reference}{_by(found)}:")
    rows = []
    for each in found.hosts:
        names = each.host.nodes
        where = [f"{len(names)} node{'s' * (len(names) > 1)}: {some(names, 2)}"] if names else []
        why = each.skipped or " ".join(f"[{said.index(own) + 1}]" for own in each.reasons + each.notes)
        rows.append((each.verdict or "skipped", str(each.host), *where, why))
    output.table(rows, "  ")
    judged = [each.verdict for each in found.hosts if each.verdict]
    output.say(f"\n{found.verdict}: it fits {judged.count('fits')} of {len(judged)}")


def _label(finding: Finding) -> str:
    return "note" if finding.verdict == "fits" else str(finding.verdict)


def _by(found: "Fit") -> str:
    return ", by its stored report" if found.read_from == "report" else ""
