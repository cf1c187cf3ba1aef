"""Installed Python distributions, read from their metadata folders."""

from __future__ import annotations

import csv
import posixpath
import re
from typing import NamedTuple

from .view import View


class Distribution(NamedTuple):
    name: str
    version: str
    folder: str


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def is_native(path: str) -> bool:
    return bool(re.search(r"\.so(\.\d+)*$", path))


def header(metadata: str, name: str) -> str:
    found = re.search(rf"^{name}: *(.*?)\s*$", metadata, re.MULTILINE)
    return found.group(1) if found else ""


def metadata(view: View, folder: str) -> str:
    paths = [folder + "/METADATA", folder + "/PKG-INFO", folder]
    paths = paths[: 2 if folder.endswith(".egg") else 3]
    return next(filter(None, map(view.files.text, paths)), "").partition("\n\n")[0]


def requirements(view: View, folder: str) -> list[str]:
    """Its Requires-Dist lines. An egg has them in a file of their own, above the sections for extras."""
    lines = re.findall(r"^Requires-Dist: *(.*?)\s*$", metadata(view, folder), re.MULTILINE)
    return lines or list(filter(None, view.files.text(folder + "/requires.txt").partition("\n[")[0].splitlines()))


def recorded(view: View, folder: str, containing: str = "") -> dict[str, str]:
    """Each path in RECORD, with its recorded hash. An egg lists its files with none."""
    return view.once(_recorded, folder, containing)


def _recorded(view: View, folder: str, containing: str) -> dict[str, str]:
    if not folder.endswith(".dist-info"):
        return dict.fromkeys((path for path in _of_egg(view, folder) if containing in path + ","), "")
    rows = csv.reader(line for line in view.files.text(folder + "/RECORD").splitlines() if containing in line)
    site = posixpath.dirname(folder)
    return {posixpath.normpath(posixpath.join(site, row[0])): row[1] for row in rows if len(row) > 1}


def _of_egg(view: View, folder: str) -> list[str]:
    if folder.endswith("/EGG-INFO"):
        below = view.files.walk(posixpath.dirname(folder))
        return [posixpath.join(top, name) for top, names in below for name in names]
    listed = view.files.text(folder + "/installed-files.txt").splitlines()
    return [posixpath.normpath(posixpath.join(folder, line)) for line in listed if line and not line.endswith("/")]


def installed(view: View, name: str | None = None) -> list[Distribution]:
    """Distributions in the order of Python's path, so that the first of a name is the one in use."""
    return view.once(_installed, canonical(name or ""))


def _installed(view: View, name: str) -> list[Distribution]:
    found = []
    for site in dict.fromkeys(map(view.files.real, view.python.path)):
        # An egg that is one archive tells its name and version by its file's name.
        zipped = re.fullmatch(r".*/([^-/]+)-([^-/]+)-py[^/]*\.egg", site) if view.files.is_file(site) else None
        if zipped and name in ("", canonical(zipped[1])):
            found.append(Distribution(canonical(zipped[1]), zipped[2], site))
        for entry in view.files.names(site):
            if entry == "EGG-INFO" or (
                entry.endswith((".dist-info", ".egg-info")) and canonical(entry).startswith(name)
            ):
                text = metadata(view, posixpath.join(site, entry))
                own_name = canonical(header(text, "Name"))
                if own_name and name in ("", own_name):
                    found.append(Distribution(own_name, header(text, "Version"), posixpath.join(site, entry)))
    return found


def versions_in(entries: list[str]) -> dict[str, list[str]]:
    """Of the packages in a folder with these entries, by the names that pip and uv give their metadata."""
    found: dict[str, list[str]] = {}
    for named in filter(None, map(re.compile(r"(.+)-([^-]+)\.dist-info").fullmatch, entries)):
        found.setdefault(canonical(named[1]), []).append(named[2])
    return found


def in_use(view: View) -> dict[str, Distribution]:
    return {each.name: each for each in reversed(installed(view))}


def versions(view: View) -> dict[str, str]:
    """The version in use of each."""
    return {each.name: each.version for each in reversed(installed(view))}
