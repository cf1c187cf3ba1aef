"""Settings that belong to a site and not to a recipe: proxies, package mirrors, a CA bundle."""

import contextlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

from imgkit.config import values, yaml_nodes
from imgkit.config.decoding import Context, Pattern, decode, key
from imgkit.dockerfile.options import CA_SECRET
from imgkit.recipe.keys import Secret
from imgkit.recipe.model import Recipe
from imgkit.util.errors import Place, UsageError
from imgkit.util.files import config_home

Url = Annotated[str, Pattern(r"[a-z+]+://[\w.:/~%+-]+", "a URL of letters, digits and . : / ~ % + - _")]


@dataclass(frozen=True, kw_only=True)
class Site:
    folder: Path
    network: str | None = key("The network of builds, as --network gives it.", None)
    http_proxy: str | None = key("The proxy for HTTP.", None)
    https_proxy: str | None = key("The proxy for HTTPS.", None)
    no_proxy: str | None = key("Hosts to reach directly, with commas between them.", None)
    pip_index: str | None = key("The index that pip uses.", None)
    apt_mirrors: dict[Url, Url] = key("For each archive that a base names, its mirror.", {})
    ca_bundle: str | None = key("A file of certificates to trust, beside the image's own.", None)
    env: dict[values.EnvName, str] = key("More variables for the steps that download.", {})
    secret_env: dict[values.EnvName, Secret] = key("The same, for values that hold a password.", {})

    @property
    def variables(self) -> dict[str, str]:
        return ({"PIP_INDEX_URL": self.pip_index} if self.pip_index else {}) | self.env

    @property
    def secret_variables(self) -> dict[str, str]:
        """For each variable of `secret_env`, the ID under which a build mounts it."""
        return {name: f"imgkit-site-{name}" for name in self.secret_env}

    @property
    def proxies(self) -> dict[str, str]:
        """As build arguments. Docker keeps these names out of the history."""
        given = {"http_proxy": self.http_proxy, "https_proxy": self.https_proxy, "no_proxy": self.no_proxy}
        return {case(name): value for name, value in given.items() if value for case in (str.lower, str.upper)}


def path() -> Path:
    return Path(os.environ.get("IMGKIT_SITE") or config_home() / "imgkit" / "site.yaml")


def load() -> Site:
    file = path()
    if not file.exists() and not os.environ.get("IMGKIT_SITE"):
        return Site(folder=file.parent)
    return decode(Site, yaml_nodes.read(file), Context(), "the site's settings", folder=file.parent)


def secret_readers(recipe: Recipe, site: Site) -> dict[str, Callable[[], bytes]]:
    """A way to read each secret that a build of `recipe` mounts: its own, and the site's."""
    declared, place = recipe.settings.secrets, Place(str(recipe.path))
    readers = {
        mounted_as: partial(_read_secret, name, declared[name], recipe.path.parent, place)
        for mounted_as, name in recipe.secret_ids.items()
    }
    if any(step.action.downloads for step in recipe.steps):
        own = {mounted_as: site.secret_env[name] for name, mounted_as in site.secret_variables.items()}
        own |= {CA_SECRET: Secret(file=site.ca_bundle)} if site.ca_bundle else {}
        readers |= {
            name: partial(_read_secret, name, each, site.folder, Place(str(path()))) for name, each in own.items()
        }
    return dict(readers)


def known_secrets(recipe: Recipe) -> tuple[str, ...]:
    """Those that this host has, to be blanked in a report. A host that only verifies need have none."""
    found = []
    for name, read in secret_readers(recipe, load()).items():
        with contextlib.suppress(UsageError):
            found += [read().decode(errors="replace")] if name != CA_SECRET else []
    return tuple(found)


def _read_secret(name: str, secret: Secret, folder: Path, place: Place) -> bytes:
    """Empty for an optional one that the host lacks. A relative path starts at `folder`."""
    try:
        if secret.file:
            value = (folder / os.path.expanduser(secret.file)).read_bytes()
        else:
            value = os.fsencode(os.environ.get(secret.env or "", ""))
        cause = f"{secret.file} is empty" if secret.file else f"the variable {secret.env} is not set"
    except OSError as error:
        value, cause = b"", f"cannot read {secret.file}: {error.strerror}"
    if not value and not secret.optional:
        raise UsageError(f"secret '{name}': {cause}", place=place)
    return value
