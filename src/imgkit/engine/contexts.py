"""Docker contexts by name. docker-py takes the local socket in place of one that it does not find."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from docker.tls import TLSConfig

from imgkit.base.errors import EngineError, suggest


def connection(name: str) -> dict[str, Any]:
    """The arguments with which docker-py reaches that context's engine."""
    top = Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker") / "contexts"
    known = {each["Name"]: each for each in (json.loads(path.read_bytes()) for path in top.glob("meta/*/meta.json"))}
    if name not in known:
        raise EngineError(f"no Docker context is named '{name}'", advice=suggest(name, ["default", *known]))
    endpoint = known[name]["Endpoints"]["docker"]
    folder = top / "tls" / hashlib.sha256(name.encode()).hexdigest() / "docker"
    if not (files := {path.stem: str(path) for path in folder.glob("*.pem")}):
        return {"base_url": endpoint["Host"]}
    own = (files["cert"], files["key"]) if "key" in files else None
    return {"base_url": endpoint["Host"], "tls": TLSConfig(own, files.get("ca"), not endpoint.get("SkipTLSVerify"))}
