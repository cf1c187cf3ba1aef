from imgkit.cli import options, output

app = options.new_command()


@app.command()
def lint(
    targets: options.Targets = None,
    every: options.All = False,
    variables: options.Set = None,
    base: options.Base = None,
    project: options.Project = None,
    json: options.Json = False,
) -> None:
    """Find, before a long build, what makes a recipe fragile. Exits 1 if there is anything.

    \b
    Example:
      imgkit lint rocm-vllm
    """
    from imgkit import api

    findings = api.lint(options.recipes(targets, every or not targets, variables, base, project))
    if json:
        output.print_json(findings)
    else:
        output.say("\n".join(f"{each.place}: {each.rule}: {each.message}" for each in findings) or "No findings.")
    output.finish([int(bool(findings))])
