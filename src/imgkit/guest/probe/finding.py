"""Asks the image's Python whether it would find, read and compile what it is to run. None of that is imported.

The Python runs as root, so it works out from the modes what the user may read.
"""

from __future__ import annotations

import re
from typing import Sequence

from .accounts import Account

FAULT = 44
SERVERS = ("uvicorn", "gunicorn")
# With these, a server may take its path from somewhere that is not read.
SERVER_VARIABLES = ("UVICORN_APP_DIR", "GUNICORN_CMD_ARGS")
_ELSEWHERE = re.compile(r"-c.*|--(config|paste|pythonpath|env-file|help|version).*")
_FOLDERS = ("--app-dir", "--chdir")
_FLAGS = ("--reload", "--factory", "--preload", "--proxy-headers", "--no-access-log")
# It gives up on a package that may arrange its own search, and after an import that may change the path.
_CODE = rf"""
import sys
had = sys.path[:1] == [""]
del sys.path[:had]
import ast, importlib.machinery, importlib.util, os, re, zipfile
how, subject, cwd, folder = sys.argv[1:5]
uid, *groups = map(int, sys.argv[5:])
os.chdir(cwd)
ARRANGES = rb"__path__|sys.modules|meta_path"
EXTENDS = rb"sys\.path(\.(insert|append|extend)|\[.*\] *=| *\+?=)|meta_path|addsitedir"
MAKES_NAMES = rb"import\s*\*|__getattr__|globals|locals\(|vars\(|exec\(|setattr|sys\.modules"
IS_MAIN = ast.dump(ast.parse("__name__ == '__main__'", mode="eval").body)

def fail(why):
    sys.stderr.write("\n" + why)
    sys.exit({FAULT})

def text(path):
    with open(path, "rb") as file:
        return file.read()

def reach(spec):
    path, what = os.path.realpath(spec.origin) if uid and spec.has_location else "/", 4
    while path != "/" and os.path.exists(path):
        file = os.stat(path)
        if not file.st_mode >> (6 if file.st_uid == uid else 3 if file.st_gid in groups else 0) & what:
            fail("PermissionError for user %s at %s, which has the mode %04o" % (uid, path, file.st_mode & 0o7777))
        path, what = os.path.dirname(path), 1

def read(path, imports):
    try:
        tree = ast.parse(text(path), path)
    except SyntaxError as error:
        fail("SyntaxError in %s, line %s: %s" % (path, error.lineno, error.msg))
    for node in tree.body[ast.get_docstring(tree) is not None :] if imports else ():
        if not isinstance(node, (ast.Import, ast.ImportFrom)) or getattr(node, "level", 0):
            return
        for name in [node.module] if isinstance(node, ast.ImportFrom) else [each.name for each in node.names]:
            top = name.partition(".")[0]
            spec = importlib.util.find_spec(top)
            if spec is None:
                fail("No module named %s, which %s imports" % (top, path))
            reach(spec)
            origin = spec.origin or ""
            if "-packages/" in origin:
                if not origin.endswith(".py") or re.search(EXTENDS, text(origin)):
                    return
            elif not origin.startswith(("built-in", "frozen", os.path.dirname(os.__file__) + "/")):
                return

def bound(node, is_top):
    if isinstance(node, ast.Global):
        yield from node.names
    elif is_top and not isinstance(getattr(node, "ctx", None), ast.Load):
        for field in ("id", "name", "asname", "rest"):
            yield str(getattr(node, field, "")).partition(".")[0]
    is_scope = isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef))
    is_main = isinstance(node, ast.If) and ast.dump(node.test) == IS_MAIN
    for child in node.orelse if is_main else ast.iter_child_nodes(node):
        yield from bound(child, is_top and not is_scope)

if how == "script":
    sys.path[:0] = [os.path.dirname(os.path.realpath(subject))][:had]
    if not (subject.endswith(".pyc") or zipfile.is_zipfile(subject)):
        read(subject, True)
    sys.exit()
sys.path[:0] = [""][:had] if how == "module" else [folder, ""]
subject, _, wanted = subject.partition(":")
name, *parts = subject.split(".")
spec, is_first = importlib.util.find_spec(name), True
for part in parts + ["__main__"] * (how == "module"):
    if spec is None or spec.submodule_search_locations is None:
        break
    reach(spec)
    if spec.has_location and re.search(ARRANGES, text(spec.origin)):
        sys.exit()
    is_first = is_first and not (spec.has_location and text(spec.origin).strip())
    name += "." + part
    spec = importlib.machinery.PathFinder.find_spec(part, list(spec.submodule_search_locations))
if spec is None:
    fail("No module named " + name)
reach(spec)
if spec.has_location and spec.origin.endswith(".py"):
    read(spec.origin, is_first)
    # A package gets its modules as attributes, and may import them in many ways.
    is_plain = spec.submodule_search_locations is None and not re.search(MAKES_NAMES, text(spec.origin))
    if wanted and is_plain and wanted not in bound(ast.parse(text(spec.origin)), True):
        fail("AttributeError: %s defines no '%s' when it is imported" % (spec.origin, wanted))
"""


def command(python: str, how: str, subject: str, cwd: str, folder: str, user: Account) -> tuple[str, ...]:
    """`how` is script, module, or app for a server's MODULE:NAME, which it looks for in `folder` too."""
    return (python, "-B", "-c", _CODE, how, subject, cwd, folder, *map(str, (user.uid, *user.groups)))


def application(words: Sequence[str]) -> tuple[str, str] | None:
    """MODULE:NAME and the folder in a server's arguments, where they leave no doubt."""
    parts = [part for word in words for part in (word.split("=", 1) if word.startswith("--") else [word])]
    named, folder = [], ""
    for before, word in zip(["", *parts], parts):
        is_value = before.startswith("-") and before not in _FLAGS
        if _ELSEWHERE.fullmatch(word) or (re.search(r"[$`~]", word) and (before in _FOLDERS or not is_value)):
            return None
        if before in _FOLDERS:
            folder = word
        elif not is_value and (found := re.fullmatch(r"(\w[\w.]*:[A-Za-z_]\w*).*", word)):
            named.append(found[1])
    return (named[0], folder) if len(named) == 1 else None
