"""The environment in which a command's program runs: its Python, and the variables that say where software is."""

from __future__ import annotations

import posixpath
import re
from typing import Mapping, NamedTuple

from .view import View

_LOCATES = re.compile(r"PATH|HOME|CC|CXX|VIRTUAL_ENV|CONDA_PREFIX|LD_\w+|PYTHON\w+|\w+_(HOME|PATH|ROOT|DIR)")
_CONDA_ROOTS = ("/opt/conda", "/opt/*conda*", "/opt/*forge*", "/opt/*mamba*", "/*conda*", "/*forge*", "/usr/local")
_IN_HOMES = ("*conda*", "*forge*", "*mamba*", ".conda", ".local/share/mamba")


class Environment(NamedTuple):
    """`python` is a path or a name, and empty if the program is no Python. `env` has what differs from the image's."""

    python: str = ""
    env: dict[str, str] = {}  # noqa: RUF012 (a named tuple has no factory, and nothing changes it)

    @classmethod
    def of(cls, python: str, folder: str, env: Mapping[str, str], images: Mapping[str, str]) -> Environment:
        changed = {name: value for name, value in env.items() if images.get(name) != value and _LOCATES.fullmatch(name)}
        if "PYTHONPATH" in changed:  # Python makes these absolute before it can change its folder
            changed["PYTHONPATH"] = ":".join(posixpath.join(folder, each) for each in env["PYTHONPATH"].split(":"))
        return cls(posixpath.normpath(posixpath.join(folder, python)) if "/" in python else python, changed)


def prefix_of(view: View, activated: str, env: Mapping[str, str], cwd: str) -> str:
    """The folder of an environment that is named as launching.Launch has it. Empty if it is not found."""
    kind, _, name = activated.partition(":")
    if kind == "path":
        patterns = [posixpath.join(cwd, name)]
    elif kind == "conda":
        roots = [env.get("MAMBA_ROOT_PREFIX", ""), posixpath.dirname(posixpath.dirname(view.which("conda")))]
        roots += [*_CONDA_ROOTS, *(f"{home}/{each}" for home in ("/root", "/home/*") for each in _IN_HOMES)]
        patterns = [root + ("" if name == "base" else f"/envs/{name}") + "/conda-meta/.." for root in roots if root]
    else:
        patterns = [posixpath.join(cwd, each) for each in _of_project(kind, env)]
    found = (posixpath.normpath(each) for pattern in patterns for each in view.files.glob(pattern))
    return next((each for each in found if view.files.is_folder(each + "/bin")), "")


def _of_project(tool: str, env: Mapping[str, str]) -> list[str]:
    if tool == "uv":
        return [env.get("UV_PROJECT_ENVIRONMENT", ".venv"), "../.venv", "../../.venv", env.get("VIRTUAL_ENV", ".venv")]
    kept = {"poetry": ".cache/pypoetry/virtualenvs/*-py3*", "pipenv": ".local/share/virtualenvs/*"}.get(tool, ".venv")
    return [env.get("VIRTUAL_ENV", ".venv"), ".venv", f"/root/{kept}", f"/home/*/{kept}"]
