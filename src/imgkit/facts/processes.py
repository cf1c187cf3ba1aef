"""What the agent saw of a command: its processes, their output, and whether they were busy."""

import contextlib
import json
import math
import posixpath
import re
import threading
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from imgkit import simulator
from imgkit.facts.service import Inside
from imgkit.guest.probe.accounts import Account
from imgkit.guest.probe.programs import Program, PythonCall
from imgkit.guest.probe.wrappers import INITS
from imgkit.util import limits

_PIECE = re.compile(rb"\x1eimgkit([+.])([^\n]*)\n")
_COLOURS = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
# Python programs whose work is to start another program, in another environment.
_LAUNCHERS = ("conda", "mamba", "poetry", "pipenv", "pdm", "hatch", "supervisord", "honcho", "pip", "pip3")
_SUPERVISORS = ("supervisord", "s6-supervise", "runsv", "honcho")
_GRANTS = ("chown", "chmod", "chgrp", "install", "setfacl", "mkdir", "find", "usermod")
_SAMPLES_KEPT, _LATELY_SECONDS = 200, 6
# What a program may still run and print between its last try at a connection and giving up.
_WHILE_WAITING, _LAST_WORDS = ("sleep", "echo", "printf", "date", "expr", "cat", "logger"), 25


@dataclass(eq=False)
class Process:
    """A process that has run no `program` of its own is a copy of its parent.

    `forked`, `began` and `ended` are moments in the order of all events. Its program can have printed only the log's
    lines from `first_line` up to `last_line`. `started_by` is what its parent ran, or the shell that it was itself.
    With `background`, a shell started it with &. `began_at` and `ended_at` are when imgkit heard of that, in seconds.
    `logs` are the files that its parent had open for writing when it failed.
    """

    pid: int
    parent: "Process | None" = None
    program: Program | None = None
    started_by: Program = Program()
    forked: int = 0
    began: int = 0
    first_line: int = 0
    code: int | None = None
    ended: int = 0
    last_line: int = 0
    background: bool = False
    out_of_memory: bool = False
    began_at: float = 0.0
    ended_at: float = 0.0
    logs: tuple[str, ...] = ()

    @property
    def ancestors(self) -> Iterator["Process"]:
        process = self.parent
        while process:
            yield process
            process = process.parent

    @property
    def runs(self) -> Program:
        return self.program or self.started_by

    @property
    def is_supervised(self) -> bool:
        return bool(self.parent and self.parent.runs.name in _SUPERVISORS)

    @property
    def is_probe(self) -> bool:
        """`python -c`, with which scripts ask whether something is there. multiprocessing starts its workers so too."""
        call = PythonCall.parse(self.runs.argv)
        return self.runs.is_python and call.runs in ("-c", "-") and "multiprocessing" not in "".join(call.arguments)


class Sample(NamedTuple):
    """`sleeps` has, by process, the most seconds that it will still sleep."""

    time: float
    busy: bool
    sleeps: dict[int, float]


@dataclass
class Activity:
    """Grows as the container's output is fed to it. Hold `changed` to read it meanwhile.

    `line_count` is the number of all lines, of which `log` has the last. With `setuid`, tracing has taken a program's
    privileges away. `user` is who the command was started as.
    """

    processes: dict[int, Process] = field(default_factory=dict)
    log: deque[str] = field(default_factory=lambda: deque(maxlen=limits.TRIAL_LINES))
    line_count: int = 0
    samples: deque[Sample] = field(default_factory=lambda: deque(maxlen=_SAMPLES_KEPT))
    inside: Inside = field(default_factory=Inside)
    setuid: bool = False
    user: Account | None = None
    changed: threading.Condition = field(default_factory=threading.Condition)
    _unread: bytes = b""
    _line: bytes = b""
    _event: bytes = b""
    _moment: int = 0
    _unconnected: tuple[int, int, int] = (0, 0, 0)
    _first_failed_at: float = math.inf
    _failed_at: float = 0.0

    @property
    def main(self) -> Process:
        return next(iter(self.processes.values()), Process(1))

    @property
    def command(self) -> Process:
        """The main process or, if that is only an init, the one that it has started."""
        children = (each for each in self.processes.values() if each.parent is self.main and each.program)
        return next(children, self.main) if self.main.runs.name in INITS else self.main

    def lines(self, first: int = 0, last: int | None = None) -> list[str]:
        lost = self.line_count - len(self.log)
        return list(self.log)[max(first - lost, 0) : None if last is None else max(last - lost, 0)]

    @property
    def keeps_failing_to_connect(self) -> bool:
        """Whether it did so lately, and not only as it started."""
        return self._failed_at > max(time.monotonic() - _LATELY_SECONDS, self._first_failed_at + 0.5)

    def has_just_failed_to_connect(self, process: Process) -> bool:
        """Whether a connection failed while it lived, and it did little more before it ended."""
        count, moment, line = self._unconnected
        later = (each for each in self.processes.values() if each.program and each.began > moment)
        has_gone_on = any(each.runs.name not in _WHILE_WAITING and process in each.ancestors for each in later)
        return bool(count) and moment >= process.began and process.last_line - line < _LAST_WORDS and not has_gone_on

    def feed(self, data: bytes) -> None:
        with self.changed:
            data = self._unread + data
            whole = max(data.rfind(b"\n") + 1, len(data) - limits.LINE_BYTES)
            *parts, rest = _PIECE.split(data[:whole])
            self._unread = data[whole:]
            for text, sign, piece in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
                self._print(text)
                self._event = (self._event + piece)[-4 * limits.MIB :]
                if sign == b".":
                    # The command shares the pipe, and may print anything.
                    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
                        self._take(json.loads(self._event.decode(errors="replace")))
                    self._event = b""
            self._print(rest)
            self.changed.notify_all()

    def close(self) -> None:
        """The output has ended, perhaps in the middle of a line."""
        self.feed(b"\n" if self._unread or self._line else b"")

    def _print(self, text: bytes) -> None:
        *lines, rest = (self._line + text).split(b"\n")
        self._line = rest[-limits.LINE_BYTES :]
        self.line_count += len(lines)
        for line in lines[-limits.TRIAL_LINES :]:
            # A progress bar writes over its line.
            shown = line.rstrip(b"\r").rpartition(b"\r")[2][:2000].decode(errors="replace")
            self.log.append(_COLOURS.sub("", shown).rstrip())

    def _take(self, event: dict[str, Any]) -> None:
        if (count := int(event.get("unconnected", 0))) > self._unconnected[0]:
            self._unconnected = (count, self._moment, self.line_count)
            self._failed_at = time.monotonic()
            self._first_failed_at = min(self._first_failed_at, self._failed_at)
        if event["event"] == "sample":
            sleeps = {int(pid): float(left) for pid, left in map(str.split, event["sleeps"].splitlines())}
            self.samples.append(Sample(time.monotonic(), bool(event["busy"]), sleeps))
            self.inside = Inside.read(event["inside"])
            return
        self._moment += 1
        if (pid := int(event["pid"])) not in self.processes:
            self._forget_some()
            parent = self.processes.get(event.get("parent", 0))
            copied = parent.runs if parent else Program()
            first_line = self.line_count if self.processes else 0
            self.processes[pid] = Process(pid, parent, None, copied, self._moment, self._moment, first_line)
        process = self.processes[pid]
        if event["event"] == "exec":
            if process.runs.is_shell:
                process.started_by = process.runs
            program = _program(event)
            self.user = self.user or Account(program.ids[0], program.ids[1:], program.env.get("HOME", "/"))
            process.program, process.code = program._replace(ids=program.ids * (program.ids[0] != self.user.uid)), None
            process.began, process.first_line = self._moment, self.line_count
            process.began_at = time.monotonic()
            self.setuid |= bool(event["setuid"])
        elif event["event"] == "exit":
            if "file" in event:
                self._print(event["file"].encode() + b"\n")
            elif event["code"] and self._line:
                self._print(b"\n")
            process.code, process.background = int(event["code"]), bool(event["background"])
            process.out_of_memory, process.logs = bool(event.get("oom")), tuple(event.get("logs", "").splitlines())
            process.ended, process.last_line, process.ended_at = self._moment, self.line_count, time.monotonic()

    def _forget_some(self) -> None:
        if len(self.processes) > 2 * limits.TRIAL_PROCESSES:
            for each in [each for each in self.processes.values() if each.code is not None][: limits.TRIAL_PROCESSES]:
                del self.processes[each.pid]

    def supervised(self) -> tuple[Program, ...]:
        """The Python programs that a supervisor still runs."""
        living = (each for each in self.processes.values() if each.is_supervised and each.code is None)
        return tuple({each.runs.argv: each.runs for each in living if each.program and each.runs.is_python}.values())

    @property
    def has_granted_access(self) -> bool:
        """Whether it may have given some user a folder."""
        return any(each.runs.name in _GRANTS for each in self.processes.values())

    def application(self) -> Program | None:
        """The program that does the command's work. None if the command did not get past its scripts."""
        main = self.main
        started = sorted((each for each in self.processes.values() if each.program), key=lambda each: each.began)
        started = [each for each in started if each.began >= main.began]
        pythons = {each.pid: each for each in started if each.runs.is_python and each.runs.name not in _LAUNCHERS}
        outermost = [each for each in pythons.values() if not any(above.pid in pythons for above in each.ancestors)]
        if work := [each for each in outermost if not each.is_probe or each is started[-1] or each is main]:
            return max(work, key=lambda each: (each.code is None, each.began)).program
        living = [each for each in started[1:] if each.code is None and each.runs.name != "sleep"]
        ending = [each for each in (*living[-1:], *started[-1:]) if each.code is None or each.runs.is_prompt]
        chosen = (each.runs for each in (*ending, *started[:1]) if each is main or each.runs.name != "sleep")
        return next((each for each in chosen if each.is_prompt or not each.is_shell), None)


def _program(event: dict[str, Any]) -> Program:
    status = dict(line.partition(":")[::2] for line in event["status"].splitlines())
    ids = (status["Uid"].split()[0], status["Gid"].split()[0], *status["Groups"].split())
    return Program(
        argv=tuple(event["cmdline"].split("\0")[:-1]) or ("",),
        env=simulator.without(dict(pair.partition("=")[::2] for pair in event["environ"].split("\0") if pair)),
        folder=event["cwd"] or "/",
        executable=posixpath.basename(event["exe"]),
        ids=tuple(map(int, ids)),
    )
