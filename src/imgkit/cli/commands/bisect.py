from typing import Annotated

import typer

from imgkit import api
from imgkit.cli import options, output, progress, selection
from imgkit.util.errors import CheckError, UsageError

app = options.new_command()


@app.command()
def bisect(
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="TARGET | -- COMMAND...", help="A target, or the command to run in two images."),
    ] = None,
    prefix: Annotated[
        str | None, typer.Option("--to", metavar="PREFIX", envvar="IMGKIT_PREFIX", help="Where its nightlies are.")
    ] = None,
    good: Annotated[str | None, typer.Option(metavar="A", help="An image in which the command exits 0.")] = None,
    bad: Annotated[str | None, typer.Option(metavar="B", help="An image in which it does not.")] = None,
    limit: options.BisectLimit = None,
    env: Annotated[
        list[str] | None, typer.Option("--env", "-e", metavar="KEY=VALUE", help="A variable for the command.")
    ] = None,
    volume: options.Volume = None,
    locked: options.Locked = False,
    device: options.Device = False,
    strict: options.Strict = False,
    variables: options.Set = None,
    base: options.Base = None,
    network: options.Network = None,
    build_arg: options.BuildArg = None,
    arch: options.Arch = None,
    builder: options.Builder = None,
    cache: options.Cache = None,
    context: options.Context = None,
    quiet: options.Quiet = False,
    project: options.Project = None,
    json: options.Json = False,
) -> None:
    """Find the change that broke a nightly, or a command between two images. Exits 1 if it names none.

    With no command, the two images' own command is tried.

    \b
    Example:
      imgkit bisect my-image --to registry.example.com/team
      imgkit bisect --good team/app:1.2.3 --bad team/app:nightly -- python -c "import app"
    """
    if good and bad:
        if locked or device or strict or variables or base or network or build_arg or builder or cache:
            raise UsageError("--good and --bad name images that exist, so the options of a build do not apply")
        found = api.bisect_images(
            good,
            bad,
            words or (),
            env=options.variables("--env", env),
            mounts=volume or (),
            limit=limit,
            arch=options.arch_name(arch),
            context=context,
            progress=progress.notes(),
            project=project,
        )
    elif good or bad or env or not prefix or len(words or ()) != 1:
        raise UsageError("give one TARGET with --to, or both --good and --bad with a command")
    else:
        recipes = selection.publishable(words, False, variables, base, project)
        if len(recipes) != 1:
            raise UsageError(f"that names {len(recipes)} targets", advice="Name one, as NAME:VARIANT.")
        building = api.BuildOptions(
            device=device,
            strict=strict,
            mounts=tuple(volume or ()),
            network=network,
            build_args=options.build_args(build_arg),
            arch=options.arch_name(arch),
            builder=builder,
            cache=cache,
            context=context,
        )
        with progress.showing(1, quiet) as shown:
            found = api.bisect(recipes[0], prefix, building, locked=locked, limit=limit, progress=shown)
    if json:
        output.print_json(found)
    else:
        output.say("\n".join(found.lines))
    output.finish([0 if found.culprits else CheckError.exit_code])
