"""Build arguments from the command line."""

from collections.abc import Mapping, Sequence

from imgkit.config.decoding import refuse_unless_one_line
from imgkit.recipe.model import Recipe
from imgkit.util.credentials import hide, refuse_credential
from imgkit.util.errors import Place, UsageError, suggest


def is_proxy(argument: str) -> bool:
    return argument.lower() in ("http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "no_proxy")


def changed(recipe: Recipe, given: Mapping[str, str]) -> dict[str, str]:
    """Those among `given` that make this recipe's image another one."""
    defaults = _defaults(recipe)
    return {name: value for name, value in given.items() if defaults.get(name, value) != value}


def flags(arguments: Mapping[str, str]) -> list[str]:
    """As they may be shown."""
    return [f"--build-arg {name}={hide(name, value)}" for name, value in arguments.items()]


def _defaults(recipe: Recipe) -> dict[str, str | None]:
    """The default of a Dockerfile's ARG can differ from stage to stage, so any value counts as another one."""
    own = {name: recipe.own.args.get(name) for name in recipe.own.arguments if not is_proxy(name)} if recipe.own else {}
    return {**own, **recipe.build_args}


def refuse_bad_arguments(recipes: Sequence[Recipe], arguments: Mapping[str, str]) -> None:
    place, known = Place("--build-arg"), {name for recipe in recipes for name in _defaults(recipe)}
    for name, value in arguments.items():
        refuse_unless_one_line(value, name, place)
        if not is_proxy(name):
            refuse_credential(value, place, name)
            if name not in known:
                raise UsageError(f"no build argument is named '{name}'", place=place, advice=suggest(name, known))
