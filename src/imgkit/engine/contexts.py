"""Where an engine is: in a Docker context, or in DOCKER_HOST.

docker-py's own reader of contexts finds none unless there is a config.json, drops a context's CA unless it also has
a client key, and takes the local socket in place of a context that it does not find.
"""

import hashlib
import json
import os
from typing import Any

from docker.context.config import get_current_context_name
from docker.tls import TLSConfig
from docker.utils import kwargs_from_env

from imgkit.util.errors import EngineError, suggest
from imgkit.util.files import docker_home


def chosen(name: str | None) -> str | None:
    """The context in force, as `docker` chooses it. None is DOCKER_HOST, or the default socket."""
    if not name and not os.environ.get("DOCKER_HOST"):
        name = os.environ.get("DOCKER_CONTEXT") or get_current_context_name()
    return None if name == "default" else name


def arguments(name: str | None) -> dict[str, Any]:
    """Those with which docker-py reaches the engine."""
    if not name:
        return dict(kwargs_from_env())
    top = docker_home() / "contexts"
    known = {each["Name"]: each for each in (json.loads(path.read_bytes()) for path in top.glob("meta/*/meta.json"))}
    if name not in known:
        raise EngineError(f"no Docker context is named '{name}'", advice=suggest(name, ["default", *known]))
    endpoint = known[name]["Endpoints"]["docker"]
    folder = top / "tls" / hashlib.sha256(name.encode()).hexdigest() / "docker"
    if not (files := {path.stem: str(path) for path in folder.glob("*.pem")}):
        return {"base_url": endpoint["Host"]}
    own = (files["cert"], files["key"]) if "key" in files else None
    return {"base_url": endpoint["Host"], "tls": TLSConfig(own, files.get("ca"), not endpoint.get("SkipTLSVerify"))}
