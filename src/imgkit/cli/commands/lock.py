from typing import Annotated

import typer

from imgkit.cli import options, output

app = options.new_command()


@app.command()
def lock(
    targets: options.Targets = None,
    every: options.All = False,
    update: Annotated[bool, typer.Option("--update", help="Pin again what is pinned, and say what moved.")] = False,
    variables: options.Set = None,
    base: options.Base = None,
    project: options.Project = None,
    json: options.Json = False,
) -> None:
    """Pin each base tag to a digest and each git ref to a commit, in images/NAME/lock.json.

    \b
    Example:
      imgkit lock rocm-vllm --update
    """
    from imgkit import api
    from imgkit.base.errors import ReleaseError

    results = api.lock(options.recipes(targets, every or not targets, variables, base, project), update=update)
    if json:
        output.print_json(results)
    elif not results:
        output.tell("There is nothing to pin: no base in a registry, and no git ref.")
    else:
        output.table(
            (each.state, each.target, each.name, " -> ".join(filter(None, (each.before, each.pin)))) for each in results
        )
    if any(each.state in ("pinned", "moved", "removed") for each in results):
        output.tell("Run `imgkit render`, and commit images/.")
    if errors := [f"{each.target}: {each.error}" for each in results if each.error]:
        raise ReleaseError("\n".join(errors))
