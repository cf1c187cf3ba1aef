from pathlib import Path
from typing import Annotated

import typer

from imgkit.base.errors import BuildError
from imgkit.cli import options, output, progress

app = options.new_command()


@app.callback()
def patch() -> None:
    """Try a recipe's patches, or make a new one.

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
    from imgkit import api

    recipe = options.recipe(target, variables, base, project)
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
    tree: Annotated[Path, typer.Option(metavar="DIR", help="The edited tree.")],
    original: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The tree before; by default git's HEAD.")
    ] = None,
    root: Annotated[str | None, typer.Option(metavar="PATH", help="Where the tree is in the image.")] = None,
    package: Annotated[str | None, typer.Option(metavar="NAME", help="The installed package that it changes.")] = None,
    why: Annotated[str, typer.Option(metavar="TEXT", help="One sentence, with the upstream link.")] = "",
    project: options.Project = None,
    json: options.Json = False,
) -> None:
    """Turn your edits in a source tree into a diff and a patch step.

    \b
    Example:
      imgkit patch new my-image fix-timeout --tree ./vllm --package vllm --why "Slow fabrics time out."
    """
    from imgkit import api

    made = api.new_patch(
        api.load(target, project=project), name, tree, original=original, root=root, package=package, why=why
    )
    if json:
        output.print_json(made)
    else:
        output.say(f"Wrote {made.diff}, which changes {', '.join(made.files)}.\nAdded the step to {made.recipe}.")
