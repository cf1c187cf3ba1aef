"""What packages need that pip does not install: programs, system libraries, and the paths that variables name."""

from __future__ import annotations

import posixpath
import re
from typing import TYPE_CHECKING, NamedTuple, Sequence

from .. import distributions, loader
from ..view import View
from .compilers import at_places

if TYPE_CHECKING:
    from ..tables import Uses


class Lacks(NamedTuple):
    """The row of that number is not met for `package`. `elsewhere` is a copy that the package would not find."""

    row: int
    package: str
    elsewhere: str = ""


def of_packages(view: View, rows: Sequence[Uses]) -> list[Lacks]:
    installed, found = distributions.in_use(view), []
    for number, row in enumerate(rows):
        for name in (name for name in installed if any(re.fullmatch(each, name) for each in row.packages)):
            if not _has(view, row, installed[name].folder):
                found.append(Lacks(number, name, "".join(at_places(view, row.overlooked)[:1])))
    return found


def _has(view: View, row: Uses, folder: str) -> bool:
    if at_places(view, row.places):
        return True
    if not row.needs.endswith(".so"):
        return bool(view.which(row.needs))
    folders = [*loader.library_path(view), *loader.default_folders(view), posixpath.dirname(folder) + "/../.."]
    names = [*loader.cache(view), *(name for each in folders for name in view.files.names(each))]
    bundled = map(posixpath.basename, distributions.recorded(view, folder, containing=".so"))
    stem = row.needs[: -len(".so")]
    return any(name.startswith(stem) for name in (*names, *bundled))


def absent_paths(view: View, variables: Sequence[str]) -> dict[str, list[str]]:
    """For each of the variables, what it names and the image lacks."""
    found = {name: [view.env[name]] for name in variables if view.env.get(name, "").startswith("/")}
    found = {name: paths for name, paths in found.items() if not view.files.glob(paths[0].split()[0])}
    preloaded = re.findall(r"[^:\s]+", view.env.get("LD_PRELOAD", ""))
    found["LD_PRELOAD"] = [name for name in preloaded if not list(loader.candidates(view, name))]
    return {name: paths for name, paths in found.items() if paths}
