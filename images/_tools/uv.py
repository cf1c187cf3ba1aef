from __future__ import annotations
import configparser
import os
import shlex
import ssl
import sys
from typing import NoReturn
from ..support import Json
_VARIABLES = {
    "index-url": ("UV_INDEX_URL", " "),
    "extra-index-url": ("UV_EXTRA_INDEX_URL", " "),
    "find-links": ("UV_FIND_LINKS", ","),
    "trusted-host": ("UV_INSECURE_HOST", " "),
    "constraint": ("UV_CONSTRAINT", " "),
}
def pip_settings() -> dict[str, str]:
    named = os.environ.get("PIP_CONFIG_FILE", "")
    own = ["~/.pip/pip.conf", os.environ.get("XDG_CONFIG_HOME", "~/.config") + "/pip/pip.conf"]
    files = ["/etc/xdg/pip/pip.conf", "/etc/pip.conf", *([] if os.path.exists(named) else own)]
    files += [sys.prefix + "/pip.conf", named]
    parser = configparser.RawConfigParser()
    try:
        parser.read([] if named == os.devnull else map(os.path.expanduser, files))
    except configparser.Error as error:
        sys.exit(f"imgkit: cannot read pip's settings: {error}")
    pairs = [pair for section in ("global", "install") if parser.has_section(section) for pair in parser.items(section)]
    pairs += [(name[4:], value) for name, value in os.environ.items() if name.startswith("PIP_")]
    return {name.lower().replace("_", "-"): value for name, value in pairs if value}
def run(spec: Json) -> NoReturn:
    settings = pip_settings()
    for name, (variable, between) in _VARIABLES.items():
        if name in settings and not os.environ.get(variable):
            print(f"export {variable}={shlex.quote(between.join(settings[name].split()))}")
    authorities = settings.get("cert") or ssl.get_default_verify_paths().cafile
    if authorities:
        print(f"export SSL_CERT_FILE={shlex.quote(authorities)}")
    if settings.get("no-index", "").lower() in ("1", "true", "yes", "on"):
        print("set -- --no-index")
    sys.exit(0)
