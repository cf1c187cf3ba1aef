from typing import Annotated

import typer

from imgkit import api
from imgkit.cli import options, output, progress, reports, selection
from imgkit.util.errors import CheckError, ReleaseError, UsageError

app = options.new_command()


@app.command()
@options.with_report_files
def verify(
    target: options.Target,
    image: Annotated[
        str | None, typer.Option(metavar="REF", help="The image; by default the target's own tag.")
    ] = None,
    device: options.Device = False,
    strict: options.Strict = False,
    volume: options.Volume = None,
    locked: Annotated[bool, typer.Option("--locked", help="Its Python packages must be the lock's.")] = False,
    report: options.ReportFile = None,
    *,
    report_files: options.ReportFiles,
    attach: Annotated[
        bool | None,
        typer.Option(
            "--attach/--no-attach",
            help="Store the report beside the image. The default for a digest, and for a failure of what passed there.",
        ),
    ] = None,
    sign: options.Sign = None,
    network: Annotated[str, typer.Option(metavar="NAME", help="The network of the checks.")] = "none",
    variables: options.Set = None,
    base: options.Base = None,
    pull: options.Pull = False,
    context: options.Context = None,
    project: options.Project = None,
    json: options.Json = False,
) -> None:
    """Run a target's trial, checks and rules afresh on an image.

    \b
    Example:
      imgkit verify rocm-vllm --device --junit checks.xml
    """
    recipe = selection.recipe(target, variables, base, project)
    if sign is not None:
        if attach is False or not image:
            raise UsageError("--sign stores the report in a registry, so it needs --image and rules out --no-attach")
        api.public_key(sign)  # a wrong password is not to be found after hours on the hardware
        attach = True
    attaches = attach or (attach is None and "@" in (image or ""))
    result = api.verify(
        recipe,
        image,
        device=device,
        strict=strict,
        mounts=volume or (),
        locked=locked,
        network=network,
        context=context,
        pull=pull,
        progress=progress.notes(),
        must_keep=not attaches,
    )
    # Before any output, since a file or a pipe that cannot be written must not keep a failure from other machines.
    stored = ""
    where = context or recipe.settings.verify_context or recipe.settings.context
    try:
        if attaches:
            stored = api.attach(result, sign=sign, context=where, progress=progress.notes())
        elif attach is None and not result.passed:
            stored = " and ".join(api.attach_failure(result, context=where, progress=progress.notes()))
    except ReleaseError as error:
        if attach:
            raise
        output.complain(f"warning: the report stays on this machine: {error.cause}")
    finally:
        if json:
            output.print_json(result)
        else:
            reports.show(result)
            reports.show_incomplete([result])
        if stored:
            output.tell(f"The report is {'signed and ' if sign else ''}stored beside {stored}")
        reports.write_json(report, [result])
        reports.write(report_files, [result])
    if not result.passed:
        raise CheckError(f"{recipe.target} failed: {', '.join(each.name for each in result.having('failed'))}")
