"""What a deployment would supply: its variables, and the files that it mounts."""

from __future__ import annotations

import itertools
import os
import re
from typing import Any, Callable, Iterator

from . import runtime
from .placeholder import UNKNOWN, is_own_caller, is_unknown

REFUSED = "\x1eimgkit-refused\n"
_MADE_UP = {
    r"(API_KEY|TOKEN|SECRET|PASSWORD|_USER|_USERNAME)$": "placeholder",
    r"(^|_)((API|BASE|WEBHOOK|SERVICE|CALLBACK)_URL|ENDPOINT)$": "https://127.0.0.1:1",
    r"(DB|DATABASE|SQL)_HOST$": "127.0.0.1",
}
# A deployment changes the host in such an address, and leaves the driver.
_NAMES_A_DRIVER = re.compile(r"(postgresql|mysql|mariadb|mssql|oracle)(\+\w+)?://")
LOOKS_FOR_A_FILE = re.compile(r"exists|is_?file|is_?dir|r?glob")

_get, _lookup = os.environ.get, type(os.environ).__getitem__


def optional(key: str, default: Any = None) -> Any:
    """Stands in for os.getenv."""
    if not is_own_caller():
        return _get(key, "placeholder" if key.endswith("_API_KEY") else default)  # a client is set up with any key
    if key in os.environ:
        return _get(key)
    if is_unknown(default) or _is_likely_set(key, default):
        return UNKNOWN
    return runtime.missed(default) if default is None or default == "" else default


def required(environment: Any, key: str) -> Any:
    """A client is set up with any key and address. Nothing listens on this one."""
    try:
        return _lookup(environment, key)
    except KeyError:
        if is_own_caller() and not runtime.is_caught(KeyError()):
            return next((value for name, value in _MADE_UP.items() if re.search(name, key)), UNKNOWN)
        if is_own_caller() and runtime.missed(None) is UNKNOWN:
            return UNKNOWN
        raise


def exists(look: Callable[[], Any]) -> Any:
    """`look` gives whether a file is there, or the files that match."""
    found = look()
    if isinstance(found, Iterator):
        first = list(itertools.islice(found, 1))
        return itertools.chain(first, found) if first else runtime.missed(found)
    return runtime.missed(found) if found is False or (type(found) is list and not found) else found


def refuse() -> None:
    """The application has given up in its own words."""
    runtime.send(REFUSED * runtime.has_missed)


def _is_likely_set(key: str, default: Any) -> bool:
    """A deployment is likely to set a variable whose default is a path, unless that is the image's or the system's."""
    text = str(default)
    is_path = re.search(r"/|\.[a-z]", text) and not re.search("HOSTS|ORIGINS|DOMAIN", key)
    is_made_for_it = re.search("UPLOAD|CACHE|LOG|TE?MP|SPOOL", key) and os.path.isdir(text)
    is_kept = text.startswith(("/usr/share/", "/usr/bin/", "/usr/lib/")) or _NAMES_A_DRIVER.match(text)
    return bool(is_path) and not (is_made_for_it or is_kept or runtime.came_with_the_image(default))
