"""Runs imgkit so that a signal reaches it at a chosen point. As a script, this is that run."""

import inspect
import itertools
import os
import pkgutil
import runpy
import signal
import subprocess
import sys


def stopping(function, passes, *arguments, number=signal.SIGKILL, env=None):
    """The signal comes before a call of `function`, as MODULE:NAME, or before a generator's item.

    `passes` says how many of those go by first.
    """
    argv = [sys.executable, "-B", __file__, function, passes, int(number), *arguments]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(list(map(str, argv)), env=os.environ | (env or {}), text=True, **pipes)


def _arm(function, passes, number):
    module, _, path = function.partition(":")
    holder, _, name = path.rpartition(".")
    owner, counter = pkgutil.resolve_name(f"{module}:{holder}"), itertools.count()
    real = getattr(owner, name)

    def count():
        if next(counter) == passes:
            os.kill(os.getpid(), number)

    def call(*arguments, **options):
        count()
        return real(*arguments, **options)

    def generate(*arguments, **options):
        for item in real(*arguments, **options):
            count()
            yield item

    setattr(owner, name, generate if inspect.isgeneratorfunction(real) else call)


if __name__ == "__main__":
    del sys.path[0]  # this folder, whose modules would hide others
    _arm(sys.argv.pop(1), int(sys.argv.pop(1)), int(sys.argv.pop(1)))
    runpy.run_module("imgkit", run_name="__main__")
