"""Shadowed libraries, with what each copy says of its own version when it is called."""

from __future__ import annotations

import json
import os
import sys
from typing import TYPE_CHECKING, Sequence

from ..live import Live
from ..read import shadows
from ..read.shadows import Shadows

if TYPE_CHECKING:
    from ..tables import Library

# Vendors' version functions have three shapes. Most return a number or fill in their arguments; *GetProperty takes the
# part that is wanted; and *_v2 takes a handle first, which may be null. A crash loses only the later functions.
_ASK = """
import ctypes, json, os, sys
library = ctypes.CDLL(sys.argv[1], os.RTLD_LAZY)
for name in sys.argv[2:]:
    parts = [ctypes.c_uint64() for _ in range(3)]
    places = [ctypes.byref(part) for part in parts]
    if name.endswith("GetProperty"):
        returned = max(library[name](number, place) for number, place in enumerate(places))
    else:
        returned = library[name](*[None] * name.endswith("_v2"), *places)
    said = [part.value for part in parts]
    if any(said) or returned >= 1000:
        print("\\n" + json.dumps({name: said if any(said) else [returned, 0, 0]}), flush=True)
os._exit(0)
"""


def gather(libraries: Sequence[Library]) -> Shadows:
    return shadows.gather(Live(), libraries, ask)


def ask(path: str, functions: Sequence[str]) -> dict[str, list[int]]:
    from .. import process

    folders = [os.path.dirname(path), os.environ.get("LD_LIBRARY_PATH", "")]
    # A preloaded copy would answer in this one's place.
    env = {**os.environ, "LD_PRELOAD": "", "LD_LIBRARY_PATH": ":".join(filter(None, folders))}
    ran = process.run([sys.executable, "-I", "-S", "-c", _ASK, path, *functions], env, 20, 1 << 20)
    lines = (line for line in ran.stdout.splitlines() if line.startswith(tuple(f'{{"{name}"' for name in functions)))
    return {name: said for line in lines for name, said in json.loads(line).items()}
