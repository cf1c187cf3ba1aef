"""Progress on stderr: a live row a target on a terminal, plain lines anywhere else."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from imgkit.cli.output import clean
from imgkit.util.progress import Progress

_ROWS = 20


class _Plain(Progress):
    def __init__(self, several: bool, quiet: bool) -> None:
        self._several, self._quiet = several, quiet
        self._lock = threading.Lock()

    def _write(self, text: str) -> None:
        with self._lock:
            sys.stderr.write(text)
            sys.stderr.flush()

    def step(self, target: str, text: str) -> None:
        self._write(f"{target}: {clean(text)}\n")

    def output(self, target: str, text: str) -> None:
        # The bar keeps a line that starts with :: from being a command to a CI runner.
        prefix = f"{target} | " if self._several else "  | "
        if not self._quiet:
            self._write(prefix + clean(text[:-1]).replace("\n", "\n" + prefix) + "\n")

    def note(self, text: str) -> None:
        self._write(f"imgkit: {clean(text)}\n")

    def finish(self, target: str, text: str, ok: bool) -> None:
        self.step(target, text)


def notes() -> Progress:
    """For a command that has no steps to show."""
    return _Plain(several=False, quiet=True)


@dataclass
class _Row:
    step: str = ""
    line: str = ""
    started: float = field(default_factory=time.monotonic)
    ended: float | None = None
    ok: bool = True


class _Live(Progress):
    def __init__(self) -> None:
        self._rows: dict[str, _Row] = {}

    def step(self, target: str, text: str) -> None:
        row = self._rows.setdefault(target, _Row())
        row.step, row.line = text, ""

    def output(self, target: str, text: str) -> None:
        self._rows.setdefault(target, _Row()).line = text[-400:].rstrip().replace("\r", "\n").rpartition("\n")[2]

    def finish(self, target: str, text: str, ok: bool) -> None:
        self.step(target, text)
        self._rows[target].ended, self._rows[target].ok = time.monotonic(), ok

    def note(self, text: str) -> None:
        print(f"imgkit: {clean(text)}", file=sys.stderr)  # rich keeps it above the rows

    def __rich__(self) -> Any:
        from rich.console import Group
        from rich.text import Text

        rows = list(self._rows.items())
        # A matrix may have more cells than the terminal has lines.
        done = [target for target, row in rows if row.ended is not None and row.ok]
        hidden = set(done[: max(len(rows) - _ROWS, 0)])
        rows = [(target, row) for target, row in rows if target not in hidden]
        width = max((len(target) for target, _ in rows), default=0)
        lines = [Text(f"{len(hidden)} more are done", "green")] if hidden else []
        for target, row in rows:
            minutes, seconds = divmod(int((row.ended or time.monotonic()) - row.started), 60)
            colour = "" if row.ended is None else "green" if row.ok else "red"
            parts = (
                f"{target:{width}} {minutes:3}:{seconds:02}  ",
                (clean(row.step), colour),
                (f"  {clean(row.line)}", "dim"),
            )
            lines.append(Text.assemble(*parts, no_wrap=True, overflow="ellipsis"))
        return Group(*lines)


@contextlib.contextmanager
def showing(targets: int, quiet: bool = False) -> Iterator[Progress]:
    if not sys.stderr.isatty() or os.environ.get("CI") or os.environ.get("TERM") == "dumb":
        yield _Plain(targets > 1, quiet)
        return
    from rich.console import Console
    from rich.live import Live

    progress = _Live()
    with Live(progress, console=Console(stderr=True), redirect_stdout=False, refresh_per_second=8):
        yield progress
