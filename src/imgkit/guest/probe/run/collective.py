"""Collective libraries, with what each copy says of its own version when it is called."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import sys
from typing import TYPE_CHECKING, Mapping, Sequence

from ..live import Live
from ..read import collective, stack
from ..read.collective import Copies, Said
from ..read.stack import Installed

if TYPE_CHECKING:
    from ..tables import Built, Collective, VersionSource

# Run with -I -S, so that no framework and no site hook has loaded another copy first.
_ASK = """
import ctypes, json, os, sys
try:
    function = ctypes.CDLL(sys.argv[1], os.RTLD_LAZY)[sys.argv[2]]
    code = ctypes.c_int()
    status = function(ctypes.byref(code))
    answer = {"fault": "%s returned %d" % (sys.argv[2], status)} if status else {"code": code.value}
except AttributeError:
    answer = {}
except OSError as error:
    answer = {"fault": str(error)}
print("\\n" + json.dumps(answer), flush=True)
os._exit(0)
"""


def gather(library: Collective, consumer: str | None, after: Sequence[str], built: Built | None) -> Copies:
    return collective.gather(Live(), library, consumer, after, built, ask)


def gather_stack(toolkits: Mapping[str, Sequence[VersionSource]], libraries: Sequence[Collective]) -> Installed:
    return stack.gather(Live(), toolkits, libraries, functools.partial(collective.gather, ask=ask))


def ask(path: str, symbol: str, folders: list[str]) -> Said:
    from .. import process

    env = {**os.environ, "LD_LIBRARY_PATH": ":".join(dict.fromkeys(folders))}
    ran = process.run([sys.executable, "-I", "-S", "-B", "-c", _ASK, path, symbol], env, 60, 1 << 20)
    with contextlib.suppress(ValueError, TypeError):
        return Said(**json.loads(ran.stdout.strip().rpartition("\n")[2]))
    return Said(fault=ran.error or f"loading it ended the process with {ran.exit}: {ran.stderr[-200:]}")
