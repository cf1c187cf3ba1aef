"""The application that a server loads, as its arguments, its variables and its settings name it."""

from __future__ import annotations

import contextlib
import posixpath
import re
import shlex
from typing import Callable, Mapping, NamedTuple, Sequence

# These put the working folder on the path, and import MODULE:NAME.
_PLAIN = ("uvicorn", "gunicorn", "hypercorn", "daphne", "granian", "waitress-serve", "sanic")
SERVERS = (*_PLAIN, "flask", "quart", "fastapi", "uwsgi")

_TARGET = re.compile(r"(\w[\w.]*:[A-Za-z_]\w*).*")
_MODULE = re.compile(r"[A-Za-z_][\w.]*")
_ELSEWHERE = re.compile(r"--(paste\w*|env-file|help|version|emperor|mount|include|xml|ya?ml|json)")
_FOLDERS = ("--app-dir", "--chdir", "--working-dir")
_FLAGS = re.compile(
    r"--(reload|factory|preload|proxy-headers|no-[\w-]+|call|capture-output|access-log|use-colors|reuse-port|dev|fast"
    r"|enable-stdio-inheritance|(server|date)-header|disable-[\w-]+|debug)"
)
_NAMES_A_PLACE = r"\w*(PATH|MODULE|SETTINGS|CONFIG|DIR|HOME|ENV|APP)\b"
_MOVES = re.compile(
    rf"""os\.chdir|sys\.path|exec\(|import \*|environ(\[|\.setdefault\()(?!["'](?!{_NAMES_A_PLACE}))(.*\] *=|.*,)"""
    rf"""|environ\.update|(?s:raw_env.*["']{_NAMES_A_PLACE}=)"""
)
_BESIDE_IT = re.compile(r"str\(Path\(__file__\)(\.resolve\(\))?\.parent\)|[\w.]*dirname\(([\w.]+\()?__file__\)+")
_OF_FLASK = ("wsgi.py", "app.py", "app/__init__.py")
_OF_FASTAPI = ("main.py", "app.py", "api.py", "app/main.py", "app/app.py", "app/api.py")

Text = Callable[[str], str]


class Served(NamedTuple):
    """`target` is MODULE:NAME, or a module in which the server looks for it.

    `folders` come first on the path, and the server works in the first of them.
    """

    target: str
    folders: tuple[str, ...] = ("",)
    virtualenv: str = ""


class _Arguments(NamedTuple):
    options: dict[str, str]
    operands: list[str]


def application(server: str, words: Sequence[str], env: Mapping[str, str], text_of: Text) -> Served | None:
    """None where there is any doubt. Paths are from the working folder."""
    with contextlib.suppress(ValueError):  # of quotes
        more = shlex.split(env.get("GUNICORN_CMD_ARGS", "")) if server == "gunicorn" else []
        given = _parsed([*more, *words])
        places = [*given.operands, *(given.options.get(each, "") for each in (*_FOLDERS, "--pythonpath"))]
        if server not in SERVERS or any(map(_ELSEWHERE.fullmatch, given.options)) or re.search("[$`~]", str(places)):
            return None
        if server in _PLAIN:
            return _of_gunicorn(given, text_of) if server == "gunicorn" else _of_a_plain_one(server, given, env)
        return _of_uwsgi(given, text_of) if server == "uwsgi" else _of_a_framework(server, given, env, text_of)
    return None


def _parsed(words: Sequence[str]) -> _Arguments:
    given, rest = _Arguments({}, []), list(words)
    while rest:
        name, sign, value = (word := rest.pop(0)).partition("=")
        if not word.startswith("-"):
            given.operands.append(word)
        elif not word.startswith("--") and word[2:]:
            given.options[word[:2]] = word[2:]
        else:
            has_one = rest and not (sign or rest[0].startswith("-") or _FLAGS.fullmatch(name))
            given.options[name] = rest.pop(0) if has_one else value
    return given


def _one_of(words: Sequence[str]) -> str:
    named = [found[1] for found in map(_TARGET.fullmatch, words) if found]
    return named[0] if len(named) == 1 else ""


def _of_a_plain_one(server: str, given: _Arguments, env: Mapping[str, str]) -> Served | None:
    target = _one_of(given.operands or [given.options.get("--app", env.get(f"{server.upper()}_APP", ""))])
    folder = next(filter(None, map(given.options.get, _FOLDERS)), env.get(f"{server.upper()}_APP_DIR", ""))
    runs_settings = re.match("file:|python:", given.options.get("-c", given.options.get("--config", "")))
    folders = ("", folder) if server == "uvicorn" else (folder, "")
    return Served(target, folders) if target and not runs_settings else None


def _of_gunicorn(given: _Arguments, text_of: Text) -> Served | None:
    folder, named = given.options.get("--chdir", ""), given.options.get("-c", given.options.get("--config", ""))
    path = named[len("python:") :].replace(".", "/") + ".py" if named.startswith("python:") else named
    path = re.sub("^file:", "", path) or "gunicorn.conf.py"
    text = text_of(posixpath.join(folder, path)) or text_of(path)
    if (named and not text) or _MOVES.search(text):
        return None
    settings = {"chdir": "", "pythonpath": "", "wsgi_app": ""}
    for indent, name, value in re.findall(r"(?m)^( *)(chdir|pythonpath|wsgi_app) *(?:: *str *)?= *(.*)", text):
        if literal := re.fullmatch(r"""(["'])(.*?)\1 *(#.*)?\s*""", value):
            settings[name] = literal[2]
        elif name != "wsgi_app" and _BESIDE_IT.match(value):
            settings[name] = posixpath.dirname(path)
        elif name != "wsgi_app":
            return None
        if indent:
            return None
    words = given.operands or [settings["wsgi_app"]]
    target = _one_of([f"{each}:application" if _MODULE.fullmatch(each) else each for each in words])
    folder, more = folder or settings["chdir"], given.options.get("--pythonpath", settings["pythonpath"])
    first = (posixpath.join(folder, each.strip()) for each in reversed(more.split(",")) if each)
    return Served(target, (folder, *first, "")) if target else None


def _of_uwsgi(given: _Arguments, text_of: Text) -> Served | None:
    paths = [each for each in (given.options.get("--ini", ""), *given.operands) if each.endswith(".ini")]
    listed = re.findall(r"(?m)^[ \t]*([\w-]+)[ \t]*=[ \t]*(.*?)\s*$", "\n".join(map(text_of, paths)))
    listed += [(name.lstrip("-"), value) for name, value in given.options.items() if name != "--ini"]

    def values(names: str) -> list[str]:
        return [value for name, value in listed if re.fullmatch(names, name)]

    modules, files, folder = values("module|wsgi|w"), values("wsgi-file|file"), "".join(values("chdir")[-1:])
    more, home = values("pythonpath|python-path|pp"), "".join(values("virtualenv|venv|home|pyhome|H")[-1:])
    is_moved = values(r"ini|include|mount|if-\w+") or any(re.match(_NAMES_A_PLACE, each) for each in values("env"))
    if len(modules + files) != 1 or is_moved or re.search(r"[%$@]", "".join([*modules, *files, *more, folder, home])):
        return None
    module = modules[0] if modules else posixpath.splitext(posixpath.basename(files[0]))[0]
    target = _one_of([module if ":" in module else f"{module}:{(values('callable') or ['application'])[-1]}"])
    first = (posixpath.join(folder, each) for each in (*more, *map(posixpath.dirname, files)))
    return Served(target, (folder, *first), home) if target else None


def _of_a_framework(server: str, given: _Arguments, env: Mapping[str, str], text_of: Text) -> Served | None:
    """Flask's or FastAPI's own command. Each imports a file as a part of the packages around it."""
    if not {"run", "dev"} & set(given.operands[:1]) or text_of(".flaskenv") or "FLASK_APP" in text_of(".env"):
        return None
    if server == "fastapi":
        named = "".join(given.operands[1:2]) or given.options.get("-e", given.options.get("--entrypoint", ""))
        named = named or "".join(re.findall(r"""(?m)^entrypoint *= *["']([\w.]+:\w+)""", text_of("pyproject.toml")))
    else:
        named = given.options.get("--app", given.options.get("-A", env.get(f"{server.upper()}_APP", "")))
    usual = (each for each in (_OF_FASTAPI if server == "fastapi" else _OF_FLASK) if text_of(each))
    path, sign, name = (named or next(usual, "")).partition(":")
    folder, module = posixpath.split(re.sub(r"(/__init__)?\.py$", "", path))
    while folder.strip("./") and text_of(posixpath.join(folder, "__init__.py")):
        folder, module = posixpath.dirname(folder), f"{posixpath.basename(folder)}.{module}"
    target = module + sign + name.partition("(")[0]
    return Served(target, ("", folder)) if _MODULE.fullmatch(module) and "$" not in named else None
