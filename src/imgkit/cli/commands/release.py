from typing import Annotated

import typer

from imgkit import api
from imgkit.cli import options, output, progress, selection

app = options.new_command()


@app.command()
def release(
    target: options.Target,
    repository: Annotated[str, typer.Option("--to", metavar="REPOSITORY", help="Where the release goes.")],
    version: Annotated[str, typer.Option(metavar="V", help="Its tag, which never moves.")],
    image: Annotated[
        list[str] | None,
        typer.Option(metavar="REF", help="The image, or one for each architecture; by default the target's own tag."),
    ] = None,
    also: Annotated[list[str] | None, typer.Option(metavar="TAG", help="A moving tag, such as latest or 1.2.")] = None,
    allow_skipped: Annotated[
        bool, typer.Option("--allow-skipped", help="Accept skipped device checks, and record that.")
    ] = False,
    allow_older: Annotated[bool, typer.Option("--allow-older", help="Move tags back to an older version.")] = False,
    allow_large_pull: options.AllowLargePull = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Judge and report, but write nothing.")] = False,
    sign: options.Sign = None,
    require_signed: Annotated[
        list[str] | None,
        typer.Option(metavar="PUBLIC_KEY", help="Count only the reports that this key attested; can be repeated."),
    ] = None,
    variables: options.Set = None,
    base: options.Base = None,
    build_arg: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="A build argument that the image was built with.")
    ] = None,
    arch: options.Arch = None,
    context: options.Context = None,
    project: options.Project = None,
    json: options.Json = False,
) -> None:
    """Promote a verified image by its digest. Nothing is rebuilt. Exits 5 if the evidence does not allow it.

    \b
    Example:
      imgkit release rocm-vllm --to registry.example.com/team/vllm --version 1.2.3 --also latest
      imgkit release app --image team/app:nightly --image team/app:nightly-arm64 --to team/app --version 1.2.3
    """
    wanted = api.ReleaseOptions(
        repository=repository,
        version=version,
        image=tuple(image or ()),
        also=tuple(also or ()),
        allow_skipped=allow_skipped,
        allow_older=allow_older,
        allow_large_pull=allow_large_pull,
        dry_run=dry_run,
        arch=options.arch_name(arch),
        context=context,
        sign=sign,
        require_signed=tuple(require_signed or ()),
        build_args=options.build_args(build_arg),
    )
    recipes = selection.publishable([target], False, variables, base, project)
    # A pattern gives a list, however many cells it matches today.
    is_one = len(recipes) == 1 and (not recipes[0].cell or (":" in target and not selection.is_pattern(target)))
    notes = progress.notes()
    released = (
        [api.release(recipes[0], wanted, progress=notes)]
        if is_one
        else api.release_cells(recipes, wanted, progress=notes)
    )
    if json:
        output.print_json(released[0] if is_one else released)
        return
    for done in released:
        if not is_one:
            output.say(("" if done is released[0] else "\n") + done.target)
        rows = [("from", each.source + (f" ({each.arch})" if len(done.images) > 1 else "")) for each in done.images]
        given = dict.fromkeys(f"{name}={value}" for each in done.images for name, value in each.build_args.items())
        rows += [("built", f"with --build-arg {argument}") for argument in given]
        rows += [("checks", f"those that {done.version} was released with")] if done.from_record else []
        rows += [("would tag" if done.dry_run else "tagged", tag) for tag in done.tags]
        rows += [("signed", f"with {sign}")] if done.signed else []
        rows += [("kept", f"{tag} at the newer {newer}; --allow-older moves it") for tag, newer in done.kept.items()]
        rows += [("skipped", name) for name in done.skipped]
        rows += [("warning", text) for text in (*done.untried, *done.warnings)]
        output.table(rows + ([("digest", f"{done.repository}@{done.digest}")] if done.digest else []))
        if done.changes or done.pull:
            output.say(f"\nSince {done.previous}:")
            output.table((each.kind, each.section, each.name, each.text) for each in done.changes)
            output.say(done.pull.text if done.pull else "")
