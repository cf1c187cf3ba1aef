"""Searches with a user's regular expression, for a limited time.

`re` can be interrupted only in a process's main thread, and holds up all other threads while it runs. So the search
is made in another process, which is kept for the next one.
"""

import atexit
import pickle
import queue
import subprocess
import sys
from typing import NamedTuple

from imgkit.util.errors import CheckError

_SEARCHER = """
import pickle, re, signal, sys
signal.signal(signal.SIGALRM, signal.SIG_DFL)
signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
while True:
    pattern, text, seconds = pickle.load(sys.stdin.buffer)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    found = re.search(pattern, text, re.MULTILINE)
    signal.setitimer(signal.ITIMER_REAL, 0)
    pickle.dump(found and (found.start(), found.groups()), sys.stdout.buffer)
    sys.stdout.flush()
"""
_idle: queue.SimpleQueue[subprocess.Popen[bytes]] = queue.SimpleQueue()


class SlowPatternError(CheckError):
    """A regular expression did not end in time."""


class Found(NamedTuple):
    start: int
    groups: tuple[str | None, ...]


def search(pattern: str, text: str, seconds: float) -> Found | None:
    """As `re.search` with MULTILINE, from any thread. Raises SlowPatternError after `seconds`."""
    try:
        searcher = _idle.get_nowait()
    except queue.Empty:
        argv = [sys.executable, "-I", "-S", "-c", _SEARCHER]
        searcher = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    assert searcher.stdin and searcher.stdout
    try:
        pickle.dump((pattern, text, min(max(seconds, 0.001), 1e6)), searcher.stdin)
        searcher.stdin.flush()
        found = pickle.load(searcher.stdout)
    except BaseException as error:
        _end(searcher)
        if isinstance(error, EOFError):
            advice = "Simplify it: a repeat inside a repeat, as in (a+)+, can take without end."
            raise SlowPatternError(f"the search for {pattern!r} timed out", advice=advice) from None
        raise
    _idle.put(searcher)
    return Found(*found) if found else None


def _end(searcher: subprocess.Popen[bytes]) -> None:
    searcher.kill()
    searcher.communicate()


@atexit.register
def _end_all() -> None:
    while not _idle.empty():
        _end(_idle.get())
