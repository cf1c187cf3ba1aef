"""Asks the Python that the image's command starts which files it would load."""

from __future__ import annotations

import json
import os
import re
import shutil
import sys
from typing import Iterator, NamedTuple, Sequence

from ... import manifest
from ...support import HOME, read_text
from .. import process, worker
from ..live import Live
from ..programs import Program, PythonCall
from . import loaded
from .loaded import Miss, Subject

# These put the working folder first on the path, to find the application in it.
_SERVERS = ("uvicorn", "gunicorn", "hypercorn", "daphne", "granian", "celery", "flask", "fastapi")
_FOLDER_OPTIONS = ("--app-dir", "--chdir", "--pythonpath", "--workdir")


class Loads(NamedTuple):
    """`python` describes the interpreter that was asked.

    `doubt` says why the command may come to another; with `is_guess`, not even its path is known.
    """

    misses: list[Miss]
    python: str = ""
    doubt: str = ""
    is_guess: bool = False


class _Python(NamedTuple):
    """`first` takes the place of the working folder at the head of its path."""

    argv: list[str]
    env: dict[str, str]
    folder: str
    first: list[str]
    words: Sequence[str] = ()
    is_started: bool = False
    doubt: str = ""
    is_guess: bool = False
    ids: Sequence[int] = ()


def gather(program: Program | None, doubt: str, held: list[str], home: str = HOME) -> Loads:
    """`program` is the one that does the command's work, and `doubt` says why it may not be, or why there is none."""
    subjects = list(_subjects(read_text(os.path.join(home, "manifest.json"))))
    if not subjects and not held:
        return Loads([])
    own = _Python([sys.executable], process.environment("self"), os.getcwd(), [""])
    python = _python_of(Program(*program), own, doubt) if program else own._replace(doubt=doubt, is_guess=bool(doubt))
    try:
        misses = _ask(python, subjects, held, home)
    except RuntimeError as error:
        python = own._replace(doubt=f"{python.argv[0]} cannot be asked: {error}", is_guess=True)
        misses = _ask(python, subjects, held, home)
    path = python.env.get("PYTHONPATH")
    described = f"{python.argv[0]} in {python.folder}" + (f" with PYTHONPATH={path}" if path else "")
    return Loads(misses, described, python.doubt, python.is_guess)


def _python_of(program: Program, own: _Python, doubt: str) -> _Python:
    env = dict(program.env)
    if not program.is_python:
        return own._replace(argv=[_by_name(env)], env=env, folder=program.folder, doubt=doubt, ids=program.ids)
    call = PythonCall.parse(program.argv)
    python = _started(program.argv[0], env, program.folder, *call)._replace(ids=program.ids)
    script = os.path.join(program.folder, call.runs)
    text = call.arguments[0] if call.runs == "-c" else read_text(script) if os.path.isfile(script) else ""
    return _with_own_path(python, text)


def _with_own_path(python: _Python, script: str) -> _Python:
    """A script may put folders first. Those that it spells out are followed."""
    plain = r"(?:^|; *)sys\.path\.insert\(0, *['\"]([^'\"\\]*)['\"]\)"
    python = python._replace(first=[*reversed(re.findall(plain, script, re.MULTILINE)), *python.first])
    if re.search(r"\bsys\.path(\.insert|\[[^]]*\] *=[^=]| *=[^=])", re.sub(plain, "", script, flags=re.MULTILINE)):
        return python._replace(doubt="its script changes Python's path itself", is_guess=True)
    if "PYTHONPATH" in script and "subprocess" in script:
        return python._replace(doubt="its script may start another Python with another path")
    return python


def _by_name(env: dict[str, str]) -> str:
    """The Python that someone gets who types the name of the recipe's."""
    name = os.path.basename(sys.executable)
    is_on_path = shutil.which(name) == sys.executable
    return (is_on_path and shutil.which(name, path=env.get("PATH"))) or sys.executable


def _started(name: str, env: dict[str, str], folder: str, options: list[str], runs: str, words: list[str]) -> _Python:
    script = "" if runs.startswith("-") else os.path.realpath(os.path.join(folder, runs))
    is_archive = os.path.isdir(script) or script.endswith((".pyz", ".zip"))
    first = [script if is_archive else os.path.dirname(script)]
    if (words[0] if runs == "-m" else os.path.basename(runs)) in _SERVERS:
        parts = [part for word in words for part in word.split("=", 1)]
        named = [value for option, value in zip(parts, parts[1:]) if option in _FOLDER_OPTIONS]
        first = [*(os.path.join(folder, each) for each in named or [""]), *first]
    return _Python([name, *options], env, folder, first, [script or runs, *words], is_started=True)


def _ask(python: _Python, subjects: list[Subject], held: list[str], home: str) -> list[Miss]:
    if held and not python.is_started:  # the working folder counts for a hold only where a Python is started in it
        return _ask(python, subjects, [], home) + _ask(python._replace(first=[], is_started=True), [], held, home)
    become = ""
    if python.ids:
        uid, *groups = python.ids
        become = f"import os; os.setgroups({groups}); os.setgid({groups[0]}); os.setuid({uid}); "
        become += "sys.path_importer_cache.clear(); "
    # The worker's own imports are made before the application's folder can hide them.
    code = (
        "import sys; had = sys.path[:1] == ['']; del sys.path[:had]; "
        f"sys.path.append({worker.FOLDER!r}); import {worker.__name__} as worker, {loaded.__name__}; sys.path.pop(); "
        f"sys.path[:0] = {python.first!r}[: None if had else -1]; {become}worker.main()"
    )
    arguments = [subjects, sys.path, os.getcwd(), python.words, held, home]
    question = {"module": loaded.__name__, "name": "gather", "reads": False, "args": arguments, "kwargs": {}}
    argv = [*python.argv, "-B", "-c", code]
    ran = process.run(argv, python.env, 120, worker.FACTS_BYTES, json.dumps(question).encode(), python.folder)
    _, mark, rest = ran.stdout.rpartition(worker.MARK)
    answer = json.loads(rest.partition("\n")[0]) if mark else {}
    if "facts" not in answer:
        raise RuntimeError(answer.get("error") or ran.error or ran.stderr.strip().rpartition("\n")[2])
    return [Miss(*each) for each in answer["facts"]]


def _subjects(text: str) -> Iterator[Subject]:
    view = Live()
    for number, (entry, claims) in enumerate(manifest.claims_in(text)):
        before = {file["path"]: file.get("before") for file in entry["files"]}
        for claim in claims:
            location = claim.location or ""
            if location.endswith(".py") and not claim.lost:
                path, name = view.locate(location) or claim.path, _module(view, location)
                yield Subject(number, entry["kind"], path, name, claim.sha256, before.get(claim.path))
            elif entry["kind"] == "dist_info" and location.endswith(".pth") and (tree := read_text(location).strip()):
                yield Subject(number, "tree", tree, entry["name"])


def _module(view: Live, location: str) -> str:
    """The dotted name of package:NAME/path."""
    if not location.startswith("package:"):
        return ""
    package, _, inner = location[len("package:") : -len(".py")].partition("/")
    found = view.find_module(package)
    parts = [*package.split(".")[: -1 if found and not found.folders else None], *inner.split("/")]
    parts = parts[:-1] if parts[-1] == "__init__" else parts
    return ".".join(parts) if all(part.isidentifier() for part in parts) else ""
