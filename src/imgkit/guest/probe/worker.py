"""Answers one request in a process of its own."""

from __future__ import annotations

import importlib
import json
import os
import sys
import types
from typing import Any

MARK = "\x1eimgkit-facts "
BEGUN = "\x1eimgkit-begun"
TABLE = "\x1etable"
FACTS_BYTES = 64 << 20
FOLDER = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
START = f"import sys; sys.path.append({FOLDER!r}); from {__package__} import worker; worker.main()"
_THREAD_SECONDS, _EXIT_SECONDS = 1, 5


def loads(text: str) -> Any:
    """What was a dataclass on the host has the same attributes here."""
    return json.loads(text, object_hook=lambda data: types.SimpleNamespace(**data[TABLE]) if TABLE in data else data)


def _plain(value: object) -> object:
    return vars(value) if hasattr(value, "__dataclass_fields__") else str(value)


def main() -> None:
    question = loads(sys.stdin.read())
    channel = os.fdopen(os.dup(1), "w")
    pid = os.getpid()
    try:
        gatherer = getattr(importlib.import_module(question["module"]), question["name"])
        if question["reads"]:
            from .live import Live

            question["args"].insert(0, Live())
        os.write(1, BEGUN.encode())
        answer = json.dumps({"facts": gatherer(*question["args"], **question["kwargs"])}, default=_plain)
    except BaseException as error:  # an import may even call sys.exit
        import traceback

        traceback.print_exc()
        answer = json.dumps({"error": f"{type(error).__name__}: {error}"})
    if os.getpid() != pid:  # a child that an import forked
        os._exit(0)
    sys.stdout.flush()
    sys.stderr.flush()
    channel.write(MARK + answer + "\n")
    channel.flush()
    if question["reads"]:
        os._exit(0)
    _limit_the_exit()


def _limit_the_exit() -> None:
    """The process exits as a user's would, since it may crash there. But threads and exit handlers may never end."""
    import faulthandler
    import signal

    faulthandler.enable(2)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(_EXIT_SECONDS)
    threading = sys.modules.get("threading")
    if not threading:
        return

    def waited_for() -> bool:
        return any(not each.daemon and each is not threading.main_thread() for each in threading.enumerate())

    def leave() -> None:
        if waited_for():
            import atexit

            atexit._run_exitfuncs()
            os._exit(0)  # destructors would pull the ground from under those threads

    if waited_for():
        timer = threading.Timer(_THREAD_SECONDS, leave)
        timer.daemon = True
        timer.start()
