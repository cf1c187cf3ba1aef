"""Runs one process with a time limit and bounded output, and leaves nothing of it behind."""

from __future__ import annotations

import contextlib
import os
import selectors
import signal
import subprocess
import time
from typing import NamedTuple


class Ran(NamedTuple):
    """`exit` is negative for a signal. `error` says that it could not start, or that it passed a limit."""

    exit: int | None = None
    stdout: str = ""
    stderr: str = ""
    error: str = ""


def ending(code: int) -> str:
    return f"was killed by signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exited with {code}"


def environment(pid: int | str) -> dict[str, str]:
    """The variables that a process was started with. Python adds LC_CTYPE to its own."""
    with open(f"/proc/{pid}/environ", "rb") as file:
        pairs = [os.fsdecode(each).partition("=") for each in file.read().split(b"\0")]
    return {name: value for name, _, value in pairs if name}


def run(
    argv: list[str], env: dict[str, str], timeout: float, limit: int, stdin: bytes = b"", cwd: str | None = None
) -> Ran:
    try:
        child = subprocess.Popen(
            argv,
            cwd=cwd,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    except OSError as error:
        return Ran(error=f"cannot start {argv[0]}: {error.strerror}")
    assert child.stdin and child.stdout and child.stderr
    output = {child.stdout.fileno(): bytearray(), child.stderr.fileno(): bytearray()}
    deadline = time.monotonic() + timeout
    with child, selectors.DefaultSelector() as selector:
        for pipe in output:
            selector.register(pipe, selectors.EVENT_READ)
        os.set_blocking(child.stdin.fileno(), False)
        selector.register(child.stdin, selectors.EVENT_WRITE)
        error_text = ""
        while selector.get_map() and not error_text:
            # A daemon that the check forked keeps the pipes open, so their end cannot be waited for.
            exited = child.poll() is not None
            ready = selector.select(0 if exited else 0.05)
            for key, _ in ready:
                if key.fd in output:
                    data = os.read(key.fd, 1 << 16)
                    output[key.fd] += data
                    if not data:
                        selector.unregister(key.fd)
                    continue
                try:
                    stdin = stdin[os.write(key.fd, stdin) :]
                except BrokenPipeError:
                    stdin = b""
                if not stdin:
                    selector.unregister(key.fd)
                    child.stdin.close()
            if exited and not ready:
                break
            if sum(map(len, output.values())) > limit:
                error_text = f"printed more than {limit:,} bytes"
            elif time.monotonic() > deadline:
                break
        try:
            child.wait(0 if error_text else max(deadline - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            error_text = error_text or f"timed out after {timeout:g} s"
        with contextlib.suppress(OSError):
            os.killpg(child.pid, signal.SIGKILL)
    stdout, stderr = (bytes(data[:limit]).decode("utf-8", "replace") for data in output.values())
    return Ran(child.returncode, stdout, stderr, error_text)
