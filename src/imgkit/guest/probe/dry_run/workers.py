"""What a server's or a queue's workers need, and would find wanting only once they have their services."""

from __future__ import annotations

import os
import re
import sys
from importlib.util import find_spec

from . import command_lines, own_code, report, written

_CHOOSES_A_PACKAGE = re.compile(
    r"\b(?:gunicorn|uvicorn|celery)\b.*? (?:-k ?|-P ?|--(?:worker-class|pool|loop|http)[ =])"
    r"(gevent|eventlet|tornado|uvloop|httptools|uvicorn(?:_worker)?)\b"
)
_MEASURES = re.compile(r"\.labels\(|\b(MultiProcessCollector|Instrumentator)\(")
_DEFINES_A_TASK = re.compile(r"@(\w+\.task|shared_task)\b")
_UNREGISTERED = "LookupError: the worker imports none of the tasks. Name their module in Celery's `include`."
_FINDS_TASKS = re.compile(r"config_from_\w+|import_modules?|on_after_\w+|\w+_init")

# Whether Celery has imported what it was told to, or to look for.
has_imported = False


def check() -> None:
    for name in (each for each in _CHOOSES_A_PACKAGE.findall(command_lines.command) if not find_spec(each)):
        report.tell_of_a_file(
            sys.argv[0], f"ModuleNotFoundError: No module named {name!r}, which the command's options choose"
        )
    is_a_worker = command_lines.is_named("worker") and not re.search(r" (-I|--include|--config)", command_lines.command)
    if is_a_worker and has_imported:
        _check_tasks()


def check_metrics() -> None:
    """prometheus_client opens a file in that folder for the first value that has labels."""
    folder = os.environ.get("PROMETHEUS_MULTIPROC_DIR")
    if "prometheus_client" not in sys.modules or not folder or os.path.lexists(folder):
        return
    for path, number, _ in [each for each in own_code.lines() if _MEASURES.search(each[2])][:1]:
        code, file = compile("", path, "exec"), os.path.join(folder, "counter_1.db")
        said = report.in_words(code, number, f"FileNotFoundError: [Errno 2] No such file or directory: {file!r}")
        report.tell(code, number, said, file)


def _check_tasks() -> None:
    tasks = [(path, number) for path, number, line in own_code.lines() if _DEFINES_A_TASK.match(line)]
    imported = {getattr(each, "__file__", "") for each in list(sys.modules.values())}
    is_told = any(map(_FINDS_TASKS.fullmatch, written.used)) or any(map(written.is_defined, ("include", "imports")))
    is_told |= "autodiscover_tasks" in written.used and not _has_looked_for_tasks()
    if tasks and not is_told and not any(path in imported for path, _ in tasks):
        report.tell_of_a_file(tasks[0][0], _UNREGISTERED, tasks[0][1])


def _has_looked_for_tasks() -> bool:
    """In packages that the code names itself."""
    lines = [line for _, _, line in own_code.lines() if "autodiscover_tasks" in line]
    return all(re.match(r"""\w+\.autodiscover_tasks\(\[["'\w., ]+["']\]\)""", each) for each in lines)
