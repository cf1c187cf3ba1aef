"""An application's own data that is of no use: Git LFS pointers, misplaced models, databases that it cannot write."""

from __future__ import annotations

import posixpath
import re
from typing import NamedTuple

from ..files import NOT_THE_IMAGE, Status
from ..view import View

# A pointer is three lines, and only the digits of the size vary in number.
POINTER_SIZES = range(120, 141)
LFS_POINTER = "version https://git-lfs.github.com/spec/"
_USUAL = ("/app", "/model", "/models", "/opt/ml/model")
MODEL_SUFFIX = r"\.(?:pkl|pickle|joblib|onnx|pth?|safetensors|gguf|ckpt|h5|keras|tflite|cbm|ubj|engine)\b"
_NOT_THE_APPLICATIONS = (*NOT_THE_IMAGE, "/usr", "/lib", "/var/lib", "/opt/conda", "/opt/venv", "/opt/rocm")
_NOT_THE_MODEL = re.compile(r"(?i)-packages|test|example|sample|fixture|demo|default|fallback|dummy|tiny")
WRITES = re.compile(r"(?i)\binsert\s+(or \w+ )?into\b|\bupdate \w+ set\b|\bdelete from\b|session\.add\(")


class Pointer(NamedTuple):
    """`user` is a source that names it, or the config of the model whose weights it should be."""

    path: str
    user: str = ""


class Database(NamedTuple):
    """`writer` is a source that names it, has a statement that writes, and serves requests."""

    path: str
    writer: str
    file: Status
    folder: Status


def pointers(view: View) -> list[Pointer]:
    paths = _paths(view)
    return [Pointer(path, _user(view, path, paths)) for path in sorted(paths) if _is_pointer(view, path)]


def namesakes(view: View, path: str) -> list[str]:
    """The files of that name in other folders or in another case, if nothing is at the path."""
    name = posixpath.basename(path).lower()
    listed = () if view.files.status(path) else view.files.walk("/", _NOT_THE_APPLICATIONS)
    found = [posixpath.join(folder, each) for folder, names in listed for each in names if each.lower() == name]
    return [each for each in found if each != path and not _NOT_THE_MODEL.search(each)]


def module_namesakes(view: View, name: str) -> list[str]:
    """The top-level modules and packages of that name, wherever they are."""
    packages, found = set(), []
    for folder, names in view.files.walk("/", NOT_THE_IMAGE):
        packages |= {folder} if "__init__.py" in names else set()
        found += [folder] * (folder in packages and posixpath.basename(folder) == name)
        found += [posixpath.join(folder, f"{name}.py")] * (f"{name}.py" in names)
    is_inside = re.compile(r"-packages/.*/|/lib/python[\d.]+/(?!\w+-packages)|vendor|/tests?/")
    return [each for each in found if posixpath.dirname(each) not in packages and not is_inside.search(each)]


def written_databases(view: View) -> list[Database]:
    paths, found = _paths(view), []
    for path in sorted(each for each in paths if each.endswith((".db", ".sqlite", ".sqlite3"))):
        folder, name = posixpath.split(path)
        texts = ((each, view.files.text(each)) for each in _sources(paths))
        # A script that fills it during the build has no route, and a variable may name another file.
        writers = [
            each for each, text in texts if name in text and WRITES.search(text) and re.search(r"(?m)^@\w+\.", text)
        ]
        writers = [
            each for each in writers if not re.search(rf"(environ|getenv).*{re.escape(name)}", view.files.text(each))
        ]
        file, holder = view.files.status(path), view.files.status(folder)
        if writers and file and holder:
            found.append(Database(path, writers[0], file, holder._replace(size=0)))
    return found


def _sources(paths: set[str]) -> list[str]:
    return [each for each in sorted(paths) if each.endswith((".py", ".sh")) and "test" not in each]


def _paths(view: View) -> set[str]:
    tops = {view.files.real(each) for each in (".", *_USUAL)} - {"/"}
    return {
        posixpath.join(folder, name)
        for top in tops
        for folder, names in view.files.walk(top)
        if "-packages" not in folder
        for name in names
    }


def _is_pointer(view: View, path: str) -> bool:
    status = view.files.status(path)
    return bool(
        status
        and status.type == "file"
        and status.size in POINTER_SIZES
        and view.files.text(path).startswith(LFS_POINTER)
    )


def _user(view: View, path: str, paths: set[str]) -> str:
    folder, name = posixpath.split(path)
    if name.endswith((".safetensors", ".bin")) and folder + "/config.json" in paths:
        # A checkout often has the weights in several formats, of which only one was pulled.
        weights = (each for each in paths if each.startswith(folder + "/") and each.endswith((".safetensors", ".bin")))
        return folder + "/config.json" if all(_is_pointer(view, each) for each in weights) else ""
    return next((each for each in _sources(paths) if name in view.files.text(each)), "")
