"""Build arguments from the command line."""

from collections.abc import Mapping, Sequence

from imgkit.base.credentials import refuse_credential
from imgkit.base.errors import Place, UsageError, suggest
from imgkit.config.shape import refuse_unless_one_line
from imgkit.recipe.model import Recipe


def is_proxy(argument: str) -> bool:
    return argument.lower() in ("http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "no_proxy")


def changed(recipe: Recipe, given: Mapping[str, str]) -> dict[str, str]:
    """Those among `given` that make this recipe's image another one."""
    return {name: value for name, value in given.items() if recipe.build_args.get(name, value) != value}


def refuse_bad_arguments(recipes: Sequence[Recipe], arguments: Mapping[str, str]) -> None:
    place, known = Place("--build-arg"), {name for recipe in recipes for name in recipe.build_args}
    for name, value in arguments.items():
        refuse_unless_one_line(value, name, place)
        if not is_proxy(name):
            refuse_credential(value, place, name)
            if name not in known:
                raise UsageError(f"no build argument is named '{name}'", place=place, advice=suggest(name, known))
