"""Which Python and which NumPy an extension module was compiled for."""

from __future__ import annotations

import contextlib
import posixpath
import re
from typing import NamedTuple

from .. import distributions, elf, owners
from ..files import Data
from ..view import View

TAKES_A_C_API = "PyCapsule_GetPointer"
_TAGGED = re.compile(r"[^.]+\.((?:cpython|pypy)[^.]*)\.so")
_NUMPY_TABLE, _NUMPY_CHECK = b"_ARRAY_API", b"module compiled against ABI version"
_NUMPY_1, _NUMPY_2 = b"numpy.core.", b"numpy._core"


class Foreign(NamedTuple):
    """The tag of another Python that it was built for. With `replaced`, this one has the module in another file."""

    tag: str
    replaced: bool


def site_of(view: View, path: str) -> str | None:
    """The folder of Python's path that holds it. Another environment's packages are in none."""
    within = [site for site in view.once(_sites) if path.startswith(site + "/")]
    site = max(within, key=len, default=None)
    return None if site is None or "-packages/" in path[len(site) :] else site


def _sites(view: View) -> list[str]:
    return [view.files.real(folder) for folder in view.python.path if folder.startswith("/")]


def is_extension(view: View, path: str) -> bool:
    stem = posixpath.basename(path).partition(".")[0]
    try:
        return path.endswith(".so") and "PyInit_" + stem in elf.read(view, path).symbols.defined
    except elf.NotElfError:
        return True


def module_of(view: View, path: str) -> str:
    """An extension's dotted name. Empty if it is not on Python's path."""
    site = site_of(view, path)
    parts = re.sub(r"\.[^/]*$", "", path[len(site) + 1 :]).split("/") if site else [""]
    return ".".join(parts) if all(map(str.isidentifier, parts)) else ""


def foreign(view: View, path: str) -> Foreign | None:
    folder, name = posixpath.split(path)
    stem, tagged = name.partition(".")[0], _TAGGED.fullmatch(name)
    if not view.python.version or not site_of(view, path):
        return None
    if tagged and name[len(stem) :] not in view.python.suffixes:
        others = (posixpath.join(folder, stem + suffix) for suffix in view.python.suffixes)
        return Foreign(tagged[1], any(map(view.files.is_file, others)))
    tag = "" if tagged else _wheel_tag(view, path)
    return Foreign(tag, False) if tag else None


def _wheel_tag(view: View, path: str) -> str:
    """A file's plain name says nothing, so its wheel is asked. Empty if one of the wheel's tags suits this Python."""
    ours = int(view.python.minor.partition(".")[2])
    for owner in owners.native_files(view).get(path, ()):
        for each in distributions.installed(view):
            if (owner.kind, owner.name) == ("wheel", each.name) and path.startswith(posixpath.dirname(each.folder)):
                tags = re.findall(r"^Tag: *(\w+)-(\w+)-", view.files.text(each.folder + "/WHEEL"), re.MULTILINE)
                if tags and not any(_suits(python, abi, ours) for python, abi in tags):
                    return "-".join(tags[0])
    return ""


def _suits(python: str, abi: str, ours: int) -> bool:
    built = re.fullmatch(r"cp3(\d+)", python)
    return not built or abi == "none" or (int(built[1]) <= ours if abi == "abi3" else int(built[1]) == ours)


def is_for_numpy_1(view: View, path: str) -> bool:
    with contextlib.suppress(elf.NotElfError, OSError):
        if site_of(view, path) and TAKES_A_C_API in elf.read(view, path).symbols.required:
            return view.files.scan(path, names_numpy_1)
    return False


def names_numpy_1(data: Data) -> bool:
    """NumPy's headers compile in the name of the module that has its C API, and NumPy 2 renamed that."""
    start, end = elf.sections(data).get(".rodata", (0, len(data)))
    has = (data.find(text, start, end) >= 0 for text in (_NUMPY_CHECK, _NUMPY_TABLE, _NUMPY_1))
    return all(has) and data.find(_NUMPY_2, start, end) < 0
