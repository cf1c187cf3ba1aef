from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from imgkit import api
from imgkit.cli import options, output, progress, selection

app = options.new_command()


@app.command()
def lock(
    targets: options.Targets = None,
    every: options.All = False,
    packages: Annotated[
        bool | None,
        typer.Option(
            "--packages/--no-packages", help="From now on also pin the steps' Python and conda packages, or stop that."
        ),
    ] = None,
    update: Annotated[bool, typer.Option("--update", help="Pin again what is pinned, and say what moved.")] = False,
    update_package: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Move this package, and keep the others.")
    ] = None,
    variables: options.Set = None,
    base: options.Base = None,
    network: options.Network = None,
    build_arg: options.BuildArg = None,
    arch: options.Arch = None,
    builder: options.Builder = None,
    context: options.Context = None,
    quiet: options.Quiet = False,
    project: options.Project = None,
    json: options.Json = False,
) -> None:
    """Pin base tags, git refs, and Python and conda packages, in images/NAME/lock.json.

    Packages are found by running the steps that install them, so pinning those needs an engine.

    \b
    Example:
      imgkit lock my-image --packages
      imgkit lock my-image --update
    """
    recipes = selection.buildable(targets, every or not targets, variables, base, project)
    building = api.BuildOptions(
        network=network,
        build_args=options.build_args(build_arg),
        arch=options.arch_name(arch),
        builder=builder,
        context=context,
    )
    with progress.showing(len(recipes), quiet) as shown:
        results = api.lock(
            recipes,
            update=update,
            packages=packages,
            update_packages=update_package or (),
            options=building,
            progress=shown,
        )
    if json:
        output.print_json(results)
    elif not results:
        no_packages = "no step that installs Python or conda packages" if packages else "no --packages"
        output.tell(f"There is nothing to pin: no base in a registry, no git ref, and {no_packages}.")
    else:
        output.table(_rows(results))
    if any(each.state in ("pinned", "moved", "removed") for each in results):
        output.tell("Run `imgkit render`, and commit images/.")
    for failed in (each for each in results if each.error):
        output.complain(f"{failed.target}: {failed.error}")
    output.finish(each.exit_code for each in results)


def _rows(results: list[Any]) -> Iterator[tuple[str, ...]]:
    """Packages that stay are only counted, so that what moves stands out."""
    several = len({each.arch for each in results if each.arch}) > 1
    kept: Counter[tuple[str, str]] = Counter()
    for each in results:
        where = f" ({each.arch})" if several and each.arch else ""
        if each.arch and each.state == "kept":
            kept[each.target, where] += 1
        else:
            yield each.state, each.target, each.name + where, " -> ".join(filter(None, (each.before, each.pin)))
    for (target, where), count in kept.items():
        yield "kept", target, f"{count} package{'s' * (count > 1)}{where}", ""
