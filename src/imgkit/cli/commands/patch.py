from pathlib import Path
from typing import Annotated

import typer

from imgkit import api
from imgkit.cli import options, output, progress, selection
from imgkit.util.errors import BuildError

app = options.new_command()


@app.callback()
def patch() -> None:
    """Try a recipe's patches, make a new one, or move one onto new source.

    \b
    Example:
      imgkit patch check rocm-vllm --tree ./vllm
    """


@app.command()
def check(
    target: options.Target,
    tree: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The patches' root, or the folder of their package.")
    ] = None,
    image: Annotated[str | None, typer.Option(metavar="REF", help="An image to try them in.")] = None,
    variables: options.Set = None,
    base: options.Base = None,
    build_arg: options.BuildArg = None,
    pull: options.Pull = False,
    context: options.Context = None,
    project: options.Project = None,
    json: options.Json = False,
) -> None:
    """Say what each patch would do, and change nothing. Exits 4 if one would fail.

    \b
    Example:
      imgkit patch check rocm-vllm --image vllm/vllm-openai-rocm:v0.28.0
    """
    recipe = selection.recipe(target, variables, base, project)
    outcomes = api.check_patches(
        recipe,
        tree=tree,
        image=image,
        build_args=options.build_args(build_arg),
        context=context,
        pull=pull,
        progress=progress.notes(),
    )
    if json:
        output.print_json(outcomes)
    else:
        output.table(
            [(each.outcome, each.name, each.detail) for each in outcomes] or [(f"{recipe.target} has no patches",)]
        )
    if failed := [each.name for each in outcomes if each.outcome == "failed"]:
        raise BuildError(f"these patches would fail: {', '.join(failed)}")


@app.command()
def new(
    target: options.Target,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The new patch's name.")],
    tree: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The edited tree; with --image, by default NAME.edit.")
    ] = None,
    image: Annotated[
        str | None,
        typer.Option(metavar="REF", help="The image with the unedited files. They are copied to a new tree."),
    ] = None,
    original: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The tree before; by default git's HEAD.")
    ] = None,
    root: Annotated[str | None, typer.Option(metavar="PATH", help="Where the tree is in the image.")] = None,
    package: Annotated[str | None, typer.Option(metavar="NAME", help="The installed package that it changes.")] = None,
    why: Annotated[str, typer.Option(metavar="TEXT", help="One sentence, with the upstream link.")] = "",
    pull: options.Pull = False,
    context: options.Context = None,
    project: options.Project = None,
    json: options.Json = False,
) -> None:
    """Turn your edits in a source tree into a diff and a patch step.

    With --image, run it twice: first to get the image's files, and again once you have edited them.

    \b
    Example:
      imgkit patch new my-image fix-timeout --tree ./vllm --package vllm --why "Slow fabrics time out."
      imgkit patch new my-image fix-timeout --image imgkit/my-image --package vllm
    """
    made = api.new_patch(
        api.load(target, project=project),
        name,
        tree,
        original=original,
        image=image,
        root=root,
        package=package,
        why=why,
        context=context,
        pull=pull,
        progress=progress.notes(),
    )
    if json:
        output.print_json(made)
    elif not made.diff:
        count = f"{len(made.files):,} file{'s' * (len(made.files) > 1)}"
        output.say(f"Copied {count} to {made.tree}. Edit there, then run this command again.")
    else:
        output.say(f"Wrote {made.diff}, which changes {', '.join(made.files)}.\nAdded the step to {made.recipe}.")


@app.command()
def refresh(
    target: options.Target,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The patch whose diff no longer fits.")],
    tree: Annotated[Path | None, typer.Option(metavar="DIR", help="The new source, as for `patch check`.")] = None,
    image: Annotated[str | None, typer.Option(metavar="REF", help="An image that has the new source.")] = None,
    original: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The source that the diff was made for, if you have it.")
    ] = None,
    variables: options.Set = None,
    base: options.Base = None,
    network: options.Network = None,
    build_arg: options.BuildArg = None,
    arch: options.Arch = None,
    builder: options.Builder = None,
    pull: options.Pull = False,
    context: options.Context = None,
    quiet: options.Quiet = False,
    project: options.Project = None,
    json: options.Json = False,
) -> None:
    """Move a diff onto new source by a three-way merge. Exits 4 on a conflict, and leaves the diff as it is.

    With neither --tree nor --image, the source is what the recipe's steps above the patch give.

    \b
    Example:
      imgkit patch refresh my-image fix-timeout --set vllm=0.35.0
    """
    recipe = selection.recipe(target, variables, base, project)
    building = api.BuildOptions(
        network=network,
        build_args=options.build_args(build_arg),
        arch=options.arch_name(arch),
        builder=builder,
        context=context,
        pull=pull,
    )
    with progress.showing(1, quiet) as shown:
        done = api.refresh_patch(
            recipe, name, tree=tree, image=image, original=original, options=building, progress=shown
        )
    path = recipe.project.shown(done.diff)
    if json:
        output.print_json(done)
    elif done.conflicts:
        output.say("\n\n".join(f"{recipe.project.shown(each.path)}:\n{each.text}" for each in done.conflicts))
    else:
        said = {
            "refreshed": f"Wrote {path}. Review it. The old diff is kept as {done.before}",
            "current": f"{path} fits as it is.",
            "already-applied": "The source has this change. Remove the patch, or limit it with `when`.",
        }
        output.table([(done.outcome, name, said[done.outcome])])
    if done.conflicts:
        raise BuildError(
            f"patch {name} conflicts with the new source in {', '.join(each.file for each in done.conflicts)}",
            advice="Edit each copy above into what the patched file should be, then run this command again.",
        )
