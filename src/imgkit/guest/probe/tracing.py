"""Follows a command from one program to the next, and stops it before its last program does any work.

Only the kernel can say what a script exports and runs, so the command is traced, for nothing but its calls of exec.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import re
import signal
import subprocess
import time
from typing import Iterator, NamedTuple, Sequence

from ..support import read_text
from . import process

_TRACEME, _CONT, _SETOPTIONS = 0, 7, 0x4200
_FORKS, _EXECS, _EXITKILL = 0x2 | 0x4 | 0x8, 0x10, 0x100000
_EXEC_EVENT, _ALL = 4, 0x40000000
_SECONDS = 5
# How long a program gets to start another.
_PATIENCE = 0.4
_PYTHON = re.compile(r"(python|pypy)[\d.]*[a-z]?")
_SHELL = re.compile(r"(ba|da|a|k|z)?sh")


class Program(NamedTuple):
    """A process just after exec. For a script, `argv` starts with its interpreter.

    `ids` has its user and its groups, the primary one first, if that user is not this process's.
    """

    argv: list[str]
    env: dict[str, str]
    folder: str
    is_python: bool
    ids: tuple[int, ...] = ()

    @property
    def is_shell(self) -> bool:
        return bool(_SHELL.fullmatch(os.path.basename(self.argv[0])))


class Ending(NamedTuple):
    """`program` is the one that does the work. `doubt` says why it may not be, or why there is none.

    With `is_done`, the command came to a good end.
    """

    program: Program | None
    doubt: str = ""
    is_done: bool = False


class PythonCall(NamedTuple):
    """The interpreter's own options, and what it runs: `-m`, `-c`, `-`, or a script's path."""

    options: list[str]
    runs: str
    arguments: list[str]

    @classmethod
    def parse(cls, argv: Sequence[str]) -> PythonCall:
        options, rest = [], list(argv[1:])
        while rest and rest[0].startswith("-") and rest[0] != "-":
            word = rest.pop(0)
            found = re.fullmatch(r"-([^-cmWX]*)(?:([cmWX])(.*))?", word, re.DOTALL)
            if word == "--check-hash-based-pycs":
                options += [word, *rest[:1]]
                del rest[:1]
            if not found:
                continue
            options += [f"-{flag}" for flag in found[1] if flag in "EIOPSs"]
            value = found[3] or (rest.pop(0) if found[2] and rest else "")
            if found[2] in ("c", "m"):
                return cls(options, f"-{found[2]}", [value, *rest])
            options += ["-X", value] if found[2] == "X" else []
        return cls(options, rest[0] if rest else "-", rest[1:])


def python_text(program: Program) -> str:
    """The script or the code that a Python is to run."""
    call = PythonCall.parse(program.argv)
    if call.runs == "-c":
        return call.arguments[0]
    path = os.path.join(program.folder, call.runs)
    return read_text(path) if os.path.isfile(path) else ""


def _goes_on(program: Program) -> bool:
    return bool(re.search(r"\bos\.exec[lv]|from os import.*\bexec[lv]", python_text(program)))


def follow(argv: Sequence[str], may_run: bool) -> Ending | None:
    """None if that takes running some of the command, and it may not."""
    ptrace = ctypes.CDLL(None).ptrace
    ptrace.argtypes = [ctypes.c_long] * 4

    def be_traced() -> None:
        if ptrace(_TRACEME, 0, 0, 0):
            raise OSError

    # The entrypoints of the built-in recipes then go on without a device.
    env, nothing = {**process.environment("self"), "IMGKIT_SKIP_DEVICE_CHECK": "1"}, subprocess.DEVNULL
    try:
        child = subprocess.Popen(argv, env=env, stdin=nothing, stdout=nothing, stderr=nothing, preexec_fn=be_traced)
    except subprocess.SubprocessError:
        return Ending(None, "this engine lets no process be traced")
    except OSError as error:
        return Ending(None, f"{argv[0]} cannot start: {error.strerror}")
    seen = {child.pid}
    try:
        os.waitpid(child.pid, 0)
        ptrace(_SETOPTIONS, child.pid, 0, _FORKS | _EXECS | _EXITKILL)
        return _choose(child.pid, _events(ptrace, child.pid, seen), may_run)
    except OSError as error:
        return Ending(None, f"a program that it starts cannot be read: {error.strerror}")
    finally:
        for pid in seen:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        with contextlib.suppress(OSError):
            while os.waitpid(-1, _ALL | os.WNOHANG)[0]:
                pass


def _events(ptrace: ctypes._NamedFuncPointer, first: int, seen: set[int]) -> Iterator[tuple[int, Program | int | None]]:
    """A process with the program that it is about to run, or with its exit code; and None while nothing happens."""
    yield first, _program(first)
    ptrace(_CONT, first, 0, 0)
    while True:
        pid, status = os.waitpid(-1, _ALL | os.WNOHANG)
        if not pid:
            time.sleep(0.002)
        elif not os.WIFSTOPPED(status):
            seen.discard(pid)
            yield pid, os.WEXITSTATUS(status) if os.WIFEXITED(status) else 128 + os.WTERMSIG(status)
        else:
            seen.add(pid)
            if status >> 16 == _EXEC_EVENT:
                yield pid, _program(pid)
            number = os.WSTOPSIG(status)
            ptrace(_CONT, pid, 0, 0 if number in (signal.SIGTRAP, signal.SIGSTOP) else number)
        yield 0, None


def _program(pid: int) -> Program:
    # After `gosu` or its like, only that user may look.
    owner, me = os.stat(f"/proc/{pid}"), (os.geteuid(), os.getegid())
    try:
        if not me[0]:
            os.setegid(owner.st_gid)
            os.seteuid(owner.st_uid)
        with open(f"/proc/{pid}/cmdline", "rb") as file:
            argv = [os.fsdecode(each) for each in file.read().split(b"\0")[:-1]] or [""]
        is_python = bool(_PYTHON.fullmatch(os.path.basename(os.readlink(f"/proc/{pid}/exe"))))
        status = dict(line.partition(":")[::2] for line in read_text(f"/proc/{pid}/status").splitlines())
        uid, *groups = map(int, [status["Uid"].split()[0], status["Gid"].split()[0], *status["Groups"].split()])
        ids = () if uid == me[0] else (uid, *groups)
        return Program(argv, process.environment(pid), os.readlink(f"/proc/{pid}/cwd"), is_python, ids)
    finally:
        os.seteuid(me[0])
        os.setegid(me[1])


def _choose(first: int, events: Iterator[tuple[int, Program | int | None]], may_run: bool) -> Ending | None:
    running: dict[int, Program] = {}
    started: list[Program] = []
    began = changed = time.monotonic()
    for pid, event in events:
        now = time.monotonic()
        if isinstance(event, Program):
            running.pop(pid, None)
            # What a script starts may be a helper. What takes its place, or what an init starts, is the work.
            is_work = pid == first or not any(each.is_shell or each.is_python for each in running.values())
            is_prompt = event.is_shell and all(word in ("-l", "-i", "--login") for word in event.argv[1:])
            if is_work and (is_prompt or (event.is_python and not _goes_on(event))):
                return Ending(event)
            if not may_run:
                return None
            running[pid], changed = event, now
            started.append(event)
        elif event is not None and pid == first:
            return _exited(running[first], started, event)
        elif event is not None:
            changed = now if running.pop(pid, None) else changed
        elif now > began + _SECONDS or (now > changed + _PATIENCE and all(map(_had_its_turn, running))):
            return _still_running(list(running.values()))
    return None


def _had_its_turn(pid: int) -> bool:
    """It waits, or has computed for a while. A busy host or a slow disk must not change the outcome."""
    fields = read_text(f"/proc/{pid}/stat").rpartition(")")[2].split()
    return bool(fields) and (fields[0] == "S" or sum(map(int, fields[11:13])) > _PATIENCE * os.sysconf("SC_CLK_TCK"))


def _application(programs: list[Program]) -> Program | None:
    """The last Python that runs a script or a module."""
    pythons = [each for each in programs if each.is_python and not _goes_on(each)]
    return next((each for each in reversed(pythons) if PythonCall.parse(each.argv).runs not in ("-c", "-")), None)


def _exited(last: Program, started: list[Program], code: int) -> Ending:
    if not (last.is_shell or last.is_python) and (last is started[-1] or not any(each.is_shell for each in started)):
        return Ending(last)
    python = _application(started) or (started[-1] if started[-1].is_python and started[-1] is not last else None)
    if python:
        return Ending(python, f"it exited with {code}, and may have had more to start" if code else "")
    return Ending(None, f"it exited with {code} before it started a server or Python", is_done=not code)


def _still_running(running: list[Program]) -> Ending:
    shells = [each for each in running if each.is_shell]
    if python := _application(running):
        scripts = [each.argv[2] if "-c" in each.argv[1:2] else _script(each) for each in shells]
        has_more = any(re.search(r"\bexec +[^\s\d<>]", script) for script in scripts)
        return Ending(python, "what its script runs next was not waited for" if has_more else "")
    if shells or any(each.is_python for each in running):
        return Ending(None, f"it was still waiting for {' '.join(running[-1].argv)[:60]}")
    return Ending(running[-1])


def _script(shell: Program) -> str:
    path = os.path.join(shell.folder, next((word for word in shell.argv[1:] if not word.startswith("-")), ""))
    return read_text(path) if os.path.isfile(path) else ""
