"""The command behind `conda run`, `uv run` and `torchrun`, and the tasks that a worker's arguments name."""

from __future__ import annotations

import posixpath
import re
from typing import Mapping, Sequence

from .wrappers import CONDAS, READS_IN, Launch, conda_environment

# These run a script only when a browser connects, so a start does not reach it.
ON_DEMAND = ("streamlit", "panel", "bokeh")
# These run a script that is named among their arguments.
RUN_SCRIPTS = (*ON_DEMAND, "chainlit", "gradio", "accelerate", "deepspeed")
_WORKERS = {
    "celery": r"(?:^| )(?:-A ?|--app[ =])([\w.]+)(?::\w+)? (?:.* )?worker\b",
    "dramatiq": r"^(\w[\w.]*)",
    "faststream": r"^run (\w[\w.]*):",
    "taskiq": r"^worker (\w[\w.]*):",
    **dict.fromkeys(("arq", "huey_consumer", "huey_consumer.py"), r"^(\w[\w.]*)\.\w+(?: |$)"),
}
TORCHRUN = ("torchrun", "torch.distributed.run")
_OF_PROJECTS = ("uv", "poetry", "pipenv", "pdm")
# For each runner, the options that stand alone, and those that take a value.
_CONDA = (r"-s|-v+|--no-capture-output|--live-stream", r"-[npra]|--(name|prefix|root-prefix|attach|cwd)")
_UV = (r"-q|--(no-sync|frozen|locked|offline|active|no-dev|no-cache|no-project|quiet)", r"--(extra|group|package)")
_TORCH = (
    r"-m|--(module|standalone)",
    r"-[rt]|--(nnodes|nproc.per.node|node.rank|master.(addr|port)|local.addr|rdzv.(backend|endpoint|id|conf)"
    r"|max.restarts|monitor.interval|role|log.dir|redirects|tee)",
)


def tasks(program: str, words: Sequence[str], env: Mapping[str, str]) -> str:
    """The module that a worker's arguments name."""
    if program == "celery" and "CELERY_APP" in env and not any(re.match("-A|--app", each) for each in words):
        words = ["-A", env["CELERY_APP"], *words]
    found = re.search(_WORKERS[program], " ".join(words)) if program in _WORKERS else None
    return found[1] if found and not any(each.startswith("--workdir") for each in words) else ""


def in_environment(launch: Launch) -> Launch | None:
    """What `conda run`, `uv run` or `poetry run` goes on to."""
    name, words = posixpath.basename(launch.argv[0]), launch.argv[2:]
    if launch.argv[1:2] != ("run",) or name not in (*CONDAS, *_OF_PROJECTS):
        return None
    given, rest = _options(words, *(_CONDA if name in CONDAS else _UV))
    if not rest or (name == "uv" and ("://" in rest[0] or "UV_WORKING_DIR" in launch.env)):
        return None
    cwd = posixpath.join(launch.cwd, given["--cwd"]) if "--cwd" in given else launch.cwd
    named = next((given[each] for each in ("-n", "--name", "-p", "--prefix") if each in given), "base")
    activated = conda_environment(named) if name in CONDAS else f"{name}:"
    launch = launch._replace(argv=rest, cwd=cwd, by_kernel=False, unknown=launch.unknown | {"LD_"}, activated=activated)
    if name != "uv":
        return launch
    if rest[0].endswith(".py"):
        launch = launch._replace(argv=("python3", *rest))
    # It first installs what its project asks for, and may download a Python.
    syncs = not ("--no-sync" in given or "UV_NO_SYNC" in launch.env)
    if syncs and rest[0].endswith(".py"):
        return launch._replace(argv=(READS_IN, rest[0]))
    return launch._replace(doubt=launch.doubt or syncs)


def workers(arguments: Sequence[str], launch: Launch) -> list[str]:
    """The arguments that torchrun gives to its own Python. Empty where a variable may choose something else."""
    if launch.env.keys() & {"PYTHON_EXEC", "PET_MODULE", "PET_NO_PYTHON", "PET_RUN_PATH"}:
        return []
    given, rest = _options([*arguments, *launch.unread], *_TORCH)
    if not rest or re.search(r"[$`*?~]", rest[0]):
        return []
    return ["-m", rest[0]] if given.keys() & {"-m", "--module"} else [rest[0]]


def _options(words: Sequence[str], flags: str, valued: str) -> tuple[dict[str, str], tuple[str, ...]]:
    """The options that come first, and what follows them. Nothing follows an unknown one, which may mean anything."""
    given, rest = {}, list(words)
    while rest and rest[0].startswith("-") and (word := rest.pop(0)) != "--":
        name, sign, value = word.partition("=")
        if re.fullmatch(valued, name):
            given[name] = value if sign or not rest else rest.pop(0)
        elif re.fullmatch(flags, word):
            given[name] = ""
        else:
            return given, ()
    return given, tuple(rest)
