"""Removes a container that would run for ever, should the process that started it be killed outright."""

import contextlib
import subprocess
import sys
from collections.abc import Iterator

# It loads imgkit only once its input has ended, which happens only if this process is gone.
_SCRIPT = """import sys
sys.stdin.read()
context, name, *sys.path = sys.argv[1:]
from imgkit.engine.connection import Connection
Connection(context).api.remove_container(name, v=True, force=True)
"""


@contextlib.contextmanager
def kept(context: str | None, name: str) -> Iterator[None]:
    argv = [sys.executable, "-c", _SCRIPT, context or "default", name, *sys.path]
    nowhere = subprocess.DEVNULL
    with subprocess.Popen(
        argv, stdin=subprocess.PIPE, stdout=nowhere, stderr=nowhere, start_new_session=True
    ) as keeper:
        try:
            yield
        finally:
            keeper.kill()
