"""Where an image's libraries and programs are, from one walk over all its files."""

from __future__ import annotations

import contextlib
import os
from typing import NamedTuple

from .. import distributions, pkgdb
from ..files import NOT_THE_IMAGE
from ..view import View

_CACHES = ("/.cache/uv", "/.cache/pip", "/.cache/pdm", "/.cache/rattler", "/.cache/pypoetry/artifacts", "/.npm")


class Found(NamedTuple):
    """`by_name` has every path of a library by its file name, and `plain` the files that may be programs."""

    libraries: list[str]
    by_name: dict[str, list[str]]
    conda_prefixes: list[str]
    plain: list[str]
    folders: list[str]


def find(view: View) -> Found:
    plain: list[str] = []
    folders = []
    conda_prefixes = []
    caches: tuple[str, ...] = ()
    files: list[str] = []
    by_name: dict[str, list[str]] = {}
    for folder, names in view.files.walk("/", NOT_THE_IMAGE):
        if prefix := pkgdb.conda.prefix_of(folder):
            conda_prefixes.append(prefix)
        elif _is_cache(view, folder, names):
            caches += (folder + "/",)
        if folder.startswith(caches):
            continue
        folders.append(folder)
        plain += (os.path.join(folder, name) for name in names if "." not in name or name.endswith((".bin", ".out")))
        for name in (name for name in names if ".so" in name and distributions.is_native(name)):
            path = os.path.join(folder, name)
            if view.files.is_file(path):
                by_name.setdefault(name, []).append(path)
                if not view.files.is_link(path) and _starts_like_elf(view, path):
                    files.append(path)
    return Found(files, by_name, conda_prefixes, plain, folders)


def _is_cache(view: View, folder: str, names: list[str]) -> bool:
    """An installer's store of unpacked packages, from which nothing is loaded."""
    is_uvs = "CACHEDIR.TAG" in names and bool(view.files.glob("archive-v*", folder))
    return is_uvs or (folder.endswith("/pkgs") and "urls.txt" in names) or folder.endswith(_CACHES)


def _starts_like_elf(view: View, path: str) -> bool:
    """A linker script is named like a library too."""
    with contextlib.suppress(OSError):
        return view.files.is_elf(path)
    return False
