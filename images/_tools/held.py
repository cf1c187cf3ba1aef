from __future__ import annotations
import contextlib
import sys
from importlib import metadata
from typing import NoReturn
from .. import versions
from ..support import Json
def run(spec: Json) -> NoReturn:
    pins = []
    for name in spec["names"].split():
        with contextlib.suppress(metadata.PackageNotFoundError, ValueError, TypeError, AttributeError):
            versions.parse(metadata.version(name))
            pins.append(f"{name}=={metadata.version(name)}")
    print(*pins, *(f"-c {each}" for each in spec.get("locked", "").split()), sep="\n")
    if pins:
        print(f"imgkit: `hold` keeps the installer to {', '.join(pins)}", file=sys.stderr)
    sys.exit(0)
