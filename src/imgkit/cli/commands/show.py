from imgkit.cli import options, output

app = options.new_command()


@app.command()
def show(
    target: options.Target, variables: options.Set = None, base: options.Base = None, json: options.Json = False
) -> None:
    """Show a recipe with its vars, variant and parent resolved.

    \b
    Example:
      imgkit show rocm-vllm:source --set vllm=0.21.0
    """
    import yaml

    from imgkit.recipe.describe import describe

    described = describe(options.recipe(target, variables, base))
    if json:
        output.print_json(described)
    else:
        output.say(yaml.safe_dump(described, sort_keys=False, allow_unicode=True, width=110).rstrip())
