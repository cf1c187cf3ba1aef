"""Queries, from this host, the package indexes that a step would use inside a build."""

import os
from collections.abc import Iterable, Iterator
from string import Template

from imgkit.build import site as sites
from imgkit.lock import index, ranges
from imgkit.recipe.model import Recipe
from imgkit.recipe.pins import StepPins
from imgkit.steps import Step

_OF_UV = {
    "UV_INDEX_URL": "PIP_INDEX_URL",
    "UV_DEFAULT_INDEX": "PIP_INDEX_URL",
    "UV_EXTRA_INDEX_URL": "PIP_EXTRA_INDEX_URL",
    "UV_INDEX": "PIP_EXTRA_INDEX_URL",
}
# The others name files of the image, or say nothing about an index.
_WANTED = {*_OF_UV.values(), "PIP_TRUSTED_HOST", "PIP_UPLOADED_PRIOR_TO", "PIP_ONLY_BINARY"}


def offered(recipe: Recipe, step: Step, pins: StepPins, names: Iterable[str]) -> dict[str, list[str]]:
    """The releases of those among `names` that their range lets move. One that the index lacks is left out."""
    movable = [name for name in names if not ranges.is_fixed(pins, name)]
    return index.releases(movable, pins.python, pins.platform, _settings(recipe, step)) if movable else {}


def _settings(recipe: Recipe, step: Step) -> dict[str, str]:
    site = sites.load()
    variables = dict(_from_the_recipe(recipe, step)) | site.variables
    names = {mounted_as: name for name, mounted_as in site.secret_variables.items()}
    names |= {name: recipe.settings.secrets[name].variable or "" for name in step.secrets}
    readers = sites.secret_readers(recipe, site)
    for secret, name in names.items():
        if name and (value := readers[secret]().decode(errors="replace").strip()):
            variables[name] = value
    settings = {own: value for name, value in variables.items() if (own := _OF_UV.get(name, name)) in _WANTED}
    commands = step.action.pip_commands
    named = [each.index or "" for each in commands] or [""]
    named += [url for each in commands for url in each.extra_indexes]
    main, *extra = (Template(url).safe_substitute(variables) for url in named)
    extra = [url for url in (settings.get("PIP_EXTRA_INDEX_URL", ""), *extra) if url]
    settings |= {"PIP_INDEX_URL": main} if main else {}
    settings |= {"PIP_EXTRA_INDEX_URL": " ".join(extra)} if extra else {}
    settings |= {"PIP_CERT": str(site.folder / os.path.expanduser(site.ca_bundle))} if site.ca_bundle else {}
    return settings | site.proxies


def _from_the_recipe(recipe: Recipe, step: Step) -> Iterator[tuple[str, str]]:
    for above in recipe.above(step):
        yield from ((name, value) for name, value in above.action.sets.items() if "$" not in value)
