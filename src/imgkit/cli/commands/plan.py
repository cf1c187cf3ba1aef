from imgkit import api
from imgkit.cli import options, output, progress, selection

app = options.new_command()


@app.command()
def plan(
    prefix: options.Prefix,
    targets: options.Targets = None,
    every: options.All = False,
    max_age: options.MaxAge = None,
    locked: options.Locked = False,
    variables: options.Set = None,
    base: options.Base = None,
    build_arg: options.BuildArg = None,
    arch: options.Arch = None,
    project: options.Project = None,
    json: options.Json = False,
) -> None:
    """Say which targets need a rebuild, and why. With --json, as a CI matrix of those that do.

    \b
    Example:
      imgkit plan --to registry.example.com/team --max-age 7d
    """
    decisions = api.plan(
        selection.publishable(targets, every, variables, base, project),
        prefix,
        max_age=max_age,
        locked=locked,
        build_args=options.build_args(build_arg),
        arch=options.arch_name(arch),
        progress=progress.notes(),
    )
    if json:
        output.print_json({"include": [each for each in decisions if each.reasons or each.error]})
    else:
        output.table(
            ("failed" if each.error else "rebuild" if each.reasons else "current", each.target, "\n".join(each.reasons))
            for each in decisions
        )
    for failed in (each for each in decisions if each.error):
        output.complain(f"{failed.target}: {failed.error}")
    output.finish(each.exit_code for each in decisions)
