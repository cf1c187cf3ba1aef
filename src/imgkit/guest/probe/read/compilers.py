"""What each compiler that a package may call at run time lacks."""

from __future__ import annotations

import posixpath
from typing import TYPE_CHECKING, Mapping, NamedTuple, Sequence

from .. import vendor
from ..view import View

if TYPE_CHECKING:
    from ..tables import Compiler


class Toolchain(NamedTuple):
    """`program` is empty where there is none. `named` is what the compiler's variable asks for, if that is set."""

    program: str
    named: str
    absent: list[str]
    overlooked: str = ""


def gather(view: View, compilers: Mapping[str, Compiler]) -> dict[str, Toolchain]:
    return {name: _toolchain(view, each) for name, each in compilers.items()}


def _toolchain(view: View, compiler: Compiler) -> Toolchain:
    named = view.env.get(compiler.variable, "").strip()
    found = [view.which(name) for name in (named.split()[:1] or compiler.programs)]
    found += [] if named else at_places(view, compiler.places)
    program = next(filter(None, found), "")
    # A compiler from elsewhere, such as conda's, has its own assembler and its own C headers.
    is_systems = not program or view.files.real(program).startswith("/usr/bin/")
    is_gcc = is_systems and "gcc" in posixpath.basename(view.files.real(program))
    absent = [name for name in compiler.helpers if program and is_gcc and not view.which(name)]
    absent += [
        name for name in compiler.headers if (is_systems or name.startswith("Python")) and not _has_header(view, name)
    ]
    return Toolchain(program, named, absent, "".join(at_places(view, compiler.overlooked)[:1]))


def at_places(view: View, places: Sequence[str]) -> list[str]:
    """Each is a pattern that is absolute, starts with a variable, or lies within Python's path."""
    sites = {place: [""] if place[0] in "/$" else view.python.path for place in places}
    patterns = (posixpath.join(site, place) for place in places for site in sites[place])
    return [path for pattern in patterns for path in vendor.expand(view, pattern)]


def _has_header(view: View, name: str) -> bool:
    folders = [each for variable in ("CPATH", "C_INCLUDE_PATH") for each in view.env.get(variable, "").split(":")]
    folders += ["/usr/include", "/usr/local/include"]
    # Python's own are under its prefix, in a folder named as that of its standard library.
    for folder in view.python.path:
        prefix, _, own = folder.rpartition("/lib")
        if posixpath.basename(own).startswith("python3.") and view.files.is_file(folder + "/os.py"):
            folders.append(f"{prefix}/include/{posixpath.basename(own)}")
    return any(view.files.is_file(posixpath.join(folder, name)) for folder in folders if folder)
