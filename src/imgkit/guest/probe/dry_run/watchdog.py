"""Ends a wait for what never comes in a dry run: a message, an hour of the night, or a service that is tried again."""

from __future__ import annotations

import contextlib
import math
import os
import signal
import sys
import threading
import time
from typing import Any

from .placeholder import Undecided

_SIGNAL = signal.SIGRTMIN + 7
_PERIOD, _PATIENCE, _SETTLING = 0.05, 10, 40

_is_paused, _end = False, math.inf


def start() -> None:
    signal.signal(_SIGNAL, _interrupt)
    threading.Thread(target=_watch, name=__name__, daemon=True).start()


def fork(seconds: float = math.inf) -> int | None:
    """Returns None in a copy of the process, which lasts at most `seconds`, and then its status."""
    global _is_paused, _end
    _is_paused = True
    try:
        if child := os.fork():
            return os.waitpid(child, 0)[1]
    finally:
        _is_paused = False
    _end = min(_end, time.monotonic() + seconds)
    start()  # a fork leaves a process with one thread
    return None


def is_on_its_thread() -> bool:
    return threading.current_thread().name == __name__


def is_hurried() -> bool:
    return _end < math.inf


def settle() -> None:
    """Lets the application's threads finish the work that they were given."""
    for _ in range(_SETTLING if threading.active_count() > 2 else 0):
        time.sleep(_PERIOD)
        if _is_idle():
            return


def _watch() -> None:
    idle, used = 0, time.process_time()
    while True:
        began = time.thread_time()
        time.sleep(_PERIOD)
        if time.monotonic() > _end:
            os._exit(0)
        is_idle = not _is_paused and _is_idle()
        before, used = used, time.process_time()
        idle = idle + 1 if is_idle and used - before - (time.thread_time() - began) < _PERIOD / 10 else 0
        if idle == _PATIENCE:
            idle = 0
            signal.pthread_kill(threading.main_thread().ident or 0, _SIGNAL)


def _is_idle() -> bool:
    """Whether every other thread of the dry run's processes sleeps. One that waits for a CPU or a disk does not."""
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            for thread in os.listdir(f"/proc/{pid}/task") if os.getsid(int(pid)) == os.getsid(0) else ():
                with open(f"/proc/{pid}/task/{thread}/stat", "rb") as file:
                    is_busy = file.read().rpartition(b") ")[2][:1] in b"RD"
                if is_busy and int(thread) != threading.get_native_id():
                    return False
    return True


def _interrupt(*_: object) -> None:
    """In an event loop it is the tasks that wait, and each goes on from where it is."""
    asyncio: Any = sys.modules.get("asyncio")
    loop = asyncio and asyncio._get_running_loop()
    awaited = [each._fut_waiter for each in asyncio.all_tasks(loop)] if loop else []
    waiting = {each for each in awaited if type(each) is asyncio.Future and not each.done()}
    if not waiting or asyncio.current_task(loop):
        raise Undecided
    for each in waiting:
        each.set_exception(Undecided())
    loop.call_soon_threadsafe(int)  # which wakes it
