"""Says how far the reading of layers has come, once it has lasted long enough for anyone to wonder."""

import threading
import time

from imgkit.util.progress import Progress
from imgkit.util.text import size_text

_FIRST_SECONDS, _EVERY_SECONDS = 2, 5


class Meter:
    """`total` is 0 where it is not known."""

    def __init__(self, progress: Progress, name: str, verb: str, layers: int, total: int) -> None:
        self._progress, self._name, self._lock = progress, name, threading.Lock()
        self._task = f"{verb} {layers} layer{'s' * (layers > 1)}"
        self._total, self._done = total, 0
        self._due = time.monotonic() + _FIRST_SECONDS

    def add(self, size: int) -> None:
        with self._lock:
            self._done += size
            if time.monotonic() >= self._due:
                self._due = time.monotonic() + _EVERY_SECONDS
                of = f" of {size_text(self._total)}" if self._total else ""
                self._progress.step(self._name, f"{self._task}: {size_text(self._done)}{of}")
