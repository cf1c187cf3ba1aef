"""Where musl's dynamic loader, which Alpine uses, differs from glibc's."""

from __future__ import annotations

import contextlib
import posixpath
import re
from typing import Iterator, Sequence

from . import elf
from .view import View


def is_itself(name: str) -> bool:
    """The loader is all of these libraries, whatever files have their names."""
    return re.match(r"lib(c|pthread|rt|m|dl|util|xnet)\.", name) is not None


def loader(view: View, named: str) -> str:
    """Its path if it loads a program that names this loader, or else empty. With no name, the image's shell tells."""
    installed = view.files.glob("/lib/ld-musl-*.so.1")
    if installed and not named:
        with contextlib.suppress(elf.NotElfError):
            named = elf.read(view, "/bin/sh").interpreter or ""
    if "/ld-musl-" in named:
        return named
    # gcompat's stand-in for glibc's loader starts musl's.
    has_glibc = installed and (named or view.files.glob("/lib*/ld-linux*")) and not view.files.glob("/lib/libgcompat.*")
    return installed[0] if installed and not has_glibc else ""


def rpath(file: elf.Elf) -> list[str]:
    """RUNPATH is only another name for RPATH. Any variable but $ORIGIN voids all of it."""
    folders = file.runpath or file.rpath
    return [] if re.search(r"\$(?!ORIGIN|\{ORIGIN\})", ":".join(folders)) else folders


def default_folders(view: View, loader: str) -> list[str]:
    folder, name = posixpath.split(loader)
    path = posixpath.join(posixpath.dirname(folder), "etc", name.partition(".so")[0] + ".path")
    if not view.files.is_file(path):
        return ["/lib", "/usr/local/lib", "/usr/lib"]
    return re.findall(r"[^:\n]+", view.files.text(path))


def candidates(
    view: View, loader: str, name: str, library_path: Sequence[str], rpaths: Sequence[str]
) -> Iterator[tuple[str, str]]:
    """One at most, since it does not go on from a file that it cannot load. There is no cache."""
    if is_itself(name):
        tried = [(loader, "musl itself")]
    elif "/" in name:
        tried = [(name, "its path")]
    else:
        defaults = view.once(default_folders, loader)
        searches = (("LD_LIBRARY_PATH", library_path), ("RPATH", rpaths), ("a default folder", defaults))
        tried = [(posixpath.join(folder, name), how) for how, folders in searches for folder in folders]
    for path, how in tried:
        if view.files.is_file(path):
            yield posixpath.join(view.files.real(posixpath.dirname(path)), posixpath.basename(path)), how
            return
