from imgkit.base.errors import ImgkitError
from imgkit.cli import options, output

app = options.new_command()


@app.command()
def list_recipes(json: options.Json = False) -> None:
    """List the recipes in ./recipes and the built-in ones.

    \b
    Example:
      imgkit list --json
    """
    from imgkit.base.files import BUILTIN_RECIPES
    from imgkit.recipe import catalogue, layers
    from imgkit.recipe.load import Overrides, resolve, usable_variants

    recipes, faults = [], []
    for path in catalogue.everything().values():
        try:
            source = layers.read(path)
            recipes += [resolve(source, variant, Overrides()) for variant in usable_variants(source)]
        except ImgkitError as error:
            faults.append(error)
    listed = [
        {
            "target": recipe.target,
            "name": recipe.name,
            "variant": recipe.variant,
            "platform": recipe.platform.name,
            "base": recipe.base,
            "description": " ".join(recipe.settings.description.split()),
            "rehearsal": recipe.is_rehearsal,
            "builtin": recipe.path.is_relative_to(BUILTIN_RECIPES),
            "path": str(recipe.path),
        }
        for recipe in recipes
    ]
    if json:
        output.print_json(listed)
    else:
        output.table([str(row[column]) for column in ("target", "platform", "description")] for row in listed)
    for fault in faults:
        output.complain(str(fault))
    output.finish(fault.exit_code for fault in faults)
