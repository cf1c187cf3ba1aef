"""Git LFS pointers that stand where an application expects its files."""

from __future__ import annotations

import posixpath
from typing import NamedTuple

from ..view import View

# A pointer is three lines, and only the digits of the size vary in number.
SIZES = range(120, 141)
_START = "version https://git-lfs.github.com/spec/"
_USUAL = ("/app", "/model", "/models", "/opt/ml/model")


class Pointer(NamedTuple):
    """`user` is a source that names it, or the config of the model whose weights it should be."""

    path: str
    user: str = ""


def gather(view: View) -> list[Pointer]:
    tops = {view.files.real(each) for each in (".", *_USUAL)} - {"/"}
    paths = {
        posixpath.join(folder, name)
        for top in tops
        for folder, names in view.files.walk(top)
        if "-packages" not in folder
        for name in names
    }
    return [Pointer(path, _user(view, path, paths)) for path in sorted(paths) if _is_pointer(view, path)]


def _is_pointer(view: View, path: str) -> bool:
    status = view.files.status(path)
    return bool(status and status.type == "file" and status.size in SIZES and view.files.text(path).startswith(_START))


def _user(view: View, path: str, paths: set[str]) -> str:
    folder, name = posixpath.split(path)
    if name.endswith((".safetensors", ".bin")) and folder + "/config.json" in paths:
        # A checkout often has the weights in several formats, of which only one was pulled.
        weights = (each for each in paths if each.startswith(folder + "/") and each.endswith((".safetensors", ".bin")))
        return folder + "/config.json" if all(_is_pointer(view, each) for each in weights) else ""
    sources = (each for each in sorted(paths) if each.endswith((".py", ".sh")) and "test" not in each)
    return next((each for each in sources if name in view.files.text(each)), "")
