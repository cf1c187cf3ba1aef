"""Ctrl-C, SIGTERM and SIGHUP while a command runs. Each raises KeyboardInterrupt, so that the command cleans up."""

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Iterator
from typing import Any

_AGAIN_SECONDS = 0.01


@contextlib.contextmanager
def raising() -> Iterator[None]:
    """A signal that is ignored stays so. An error that an interrupt caused leaves the block as that interrupt."""
    before = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    taken = {number: handler for number, handler in before.items() if handler != signal.SIG_IGN}
    report, last = sys.unraisablehook, [signal.SIGINT]

    def interrupt(number: int, _frame: object) -> None:
        last[0] = signal.Signals(number)
        raise KeyboardInterrupt

    def unraisable(lost: Any) -> None:
        """Python prints and drops what a finalizer raises, and every import runs one."""
        if isinstance(lost.exc_value, KeyboardInterrupt):
            threading.Timer(_AGAIN_SECONDS, os.kill, (os.getpid(), last[0])).start()
        else:
            report(lost)

    sys.unraisablehook = unraisable
    try:
        for number in taken:
            signal.signal(number, interrupt)
        yield
    except Exception as error:
        # Before Python 3.12, an interrupt in the making of a class comes out as a RuntimeError.
        if isinstance(error.__cause__, KeyboardInterrupt):
            raise KeyboardInterrupt from None
        raise
    finally:
        for number, handler in taken.items():
            signal.signal(number, handler)
        sys.unraisablehook = report
