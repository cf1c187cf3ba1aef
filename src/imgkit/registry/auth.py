"""The user's `docker login`s. Only the registry in question is resolved, so another's broken helper is no harm."""

import base64
import json
from typing import Any, NamedTuple

from docker import auth
from docker.errors import DockerException

from imgkit.util.errors import ReleaseError


class Login(NamedTuple):
    """`token` is an identity token, which some registries give in place of a password."""

    username: str = ""
    password: str = ""
    token: str = ""

    def __repr__(self) -> str:
        return f"Login({self.username!r})"


def find(registry: str) -> Login | None:
    try:
        config: Any = auth.load_config()
        entry = {name.lower(): value for name, value in (config.resolve_authconfig(registry) or {}).items()}
    except (DockerException, OSError, ValueError, auth.credentials.StoreError) as error:  # type: ignore[attr-defined]
        raise ReleaseError(
            f"cannot read the login for {registry}: {error}",
            advice="Install that credential helper, or take it out of Docker's config.json.",
        ) from None
    login = Login(*(entry.get(name) or "" for name in ("username", "password", "identitytoken")))
    return login if any(login) else None


def registries() -> list[str]:
    """Those that Docker's configuration names."""
    config: Any = auth.load_config()
    return sorted({auth.resolve_index_name(name) for name in (*config.auths, *config.cred_helpers)})


def header(registry: str) -> str:
    """The login as the engine takes it for a pull or a push."""
    login = find(registry)
    fields = dict(zip(("username", "password", "identitytoken"), login or (), strict=False))
    return base64.urlsafe_b64encode(json.dumps(fields).encode()).decode()
