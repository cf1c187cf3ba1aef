from imgkit import api
from imgkit.cli import options, output, selection

app = options.new_command()


@app.command()
def doctor(
    targets: options.Targets = None,
    variables: options.Set = None,
    base: options.Base = None,
    context: options.Context = None,
    project: options.Project = None,
    json: options.Json = False,
) -> None:
    """Say whether this host's engine, disk, logins and devices are ready, for the targets if any are named.

    \b
    Example:
      imgkit doctor rocm-vllm
    """
    findings = api.doctor(
        selection.recipes(targets, False, variables, base, project) if targets else [], context=context, project=project
    )
    if json:
        output.print_json([vars(each) | {"status": each.status, "detail": each.detail} for each in findings])
    else:
        output.table((each.status, each.subject, each.detail) for each in findings)
    output.finish(each.exit_code for each in findings)
