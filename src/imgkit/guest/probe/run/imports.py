"""Imports packages, each in a process of its own."""

from __future__ import annotations

import json
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Callable, List, NamedTuple, Sequence

from .. import process
from ..live import Live
from ..read import importable

_MARK = "\x1eimgkit-import "
_NEXT = "\x1eimgkit-next"
_OUTPUT_BYTES = 16 << 20
_OF_TORCH = ("libc10", "libc10_cuda", "libc10_hip", "libtorch", "libtorch_cpu", "libtorch_cuda", "libtorch_python")
# It imports nothing before the module does, since what is loaded first decides which libraries the module gets.
_IMPORT = f"""
import sys
sys.path[:] = [each for each in sys.path if each]
names, sys.argv[1:] = sys.argv[1:], []
import os
pid, channel, errors = os.getpid(), os.dup(1), []
try:
    for name in names:
        os.write(channel, {_NEXT!r}.encode())
        name, *members = name.split(":")
        __import__(name)
        if members:
            exec("from %s import %s" % (name, ", ".join(members)), {{}})
except BaseException as caught:
    import dis
    error = caught
    while error and len(errors) < 8:
        last = error.__traceback__
        while last and last.tb_next:
            last = last.tb_next
        place = "%s, line %s" % (last.tb_frame.f_code.co_filename, last.tb_lineno) if last else ""
        errors.append(["%s: %s" % (type(error).__name__, error), place])
        # An error that a handler raises stands for the one that it caught. One that it merely ran into does not.
        raised = last and dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
        error = error.__cause__ or (error.__context__ if raised else None)
if os.getpid() == pid:
    import json, signal
    os.write(channel, ({_MARK!r} + json.dumps(errors) + "\\n").encode())
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(5)  # a crash at exit counts, and a thread that never ends does not
"""


class Import(NamedTuple):
    """`errors` are what it raised and the causes of that, and `place` where the last was. `output` ends a crash."""

    module: str
    package: str
    errors: tuple[str, ...] = ()
    place: str = ""
    output: str = ""


class Imports(NamedTuple):
    """`attached` are the platforms whose devices the container has."""

    tried: list[Import]
    attached: list[str]


Gatherer = Callable[..., List[Import]]


def gather(named: Sequence[str], excepted: Sequence[str], timeout: float, devices: dict[str, list[str]]) -> Imports:
    view = Live()
    tried = _side_by_side(importable.modules(view, named, excepted), timeout)
    return Imports(tried, [name for name, paths in devices.items() if paths and all(map(view.files.glob, paths))])


def of_packages(named: Sequence[str], excepted: Sequence[str], timeout: float) -> list[Import]:
    return _side_by_side(importable.modules(Live(), named, excepted, also_compiled=False), timeout)


def apart(modules: Sequence[str], timeout: float) -> list[Import]:
    """A module may be followed by names to take from it, each after a colon."""
    return _side_by_side(dict.fromkeys(modules, ""), timeout)


def in_turn(modules: Sequence[str], timeout: float) -> list[Import]:
    """In one process, as a program would, and after a failure in the next."""
    found, left = [], list(modules)
    while left:
        found.append(_import(left, "", timeout))
        left = left[left.index(found[-1].module) + 1 :]
    return found


def _side_by_side(modules: dict[str, str], timeout: float) -> list[Import]:
    with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), 8)) as pool:
        return list(pool.map(lambda name: _attempt(name, modules[name], timeout), modules))


def _attempt(module: str, package: str, timeout: float) -> Import:
    found = _import([module], package, timeout)
    # An extension of torch has no path to torch's libraries, and is imported after it.
    if package != "torch" and any(f"{name}.so: cannot open" in "".join(found.errors) for name in _OF_TORCH):
        return _import(["torch", module], package, timeout)._replace(module=module)
    # So is a back end after the package that it is named for, as psycopg_binary is.
    front = module.partition("_")[0]
    if found.errors and front not in ("", module) and not _import([front, module], package, timeout).errors:
        return Import(module, package)
    return found


def _import(names: list[str], package: str, timeout: float) -> Import:
    ran = process.run([sys.executable, "-B", "-c", _IMPORT, *names], dict(os.environ), timeout, _OUTPUT_BYTES)
    _, mark, answer = ran.stdout.rpartition(_MARK)
    errors = json.loads(answer.partition("\n")[0]) if mark and "\n" in answer else None
    code, name = ran.exit or 0, names[max(min(ran.stdout.count(_NEXT), len(names)) - 1, 0)]
    if errors:
        return Import(name, package, tuple(text[:2000] for text, _ in errors), errors[-1][1])
    if errors is not None and (ran.error or code in (0, -signal.SIGALRM)):
        return Import(name, package)
    when = "during the import" if errors is None else "at its exit"
    error = ran.error or f"the process {process.ending(code)} {when}"
    return Import(name, package, (error,), output=ran.stderr.strip()[-500:])
