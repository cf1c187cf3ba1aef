"""Installed Python distributions, read from their metadata folders."""

from __future__ import annotations

import csv
import os
import re
import sys
from typing import Iterable, NamedTuple

from .support import canonical, read_text


class Distribution(NamedTuple):
    name: str
    version: str
    folder: str

    def metadata(self) -> str:
        return _metadata(self.folder)

    def files(self, containing: str = "") -> dict[str, str]:
        """Each path in RECORD, with its recorded hash."""
        lines = read_text(os.path.join(self.folder, "RECORD")).splitlines()
        rows = csv.reader(line for line in lines if containing in line)
        site = os.path.dirname(self.folder)
        return {os.path.normpath(os.path.join(site, row[0])): row[1] for row in rows if len(row) > 1}


def _metadata(folder: str) -> str:
    paths = (os.path.join(folder, "METADATA"), os.path.join(folder, "PKG-INFO"), folder)
    return next(filter(None, map(read_text, paths)), "").partition("\n\n")[0]


def header(metadata: str, name: str) -> str:
    found = re.search(rf"^{name}: *(.*?)\s*$", metadata, re.MULTILINE)
    return found.group(1) if found else ""


def installed(name: str | None = None, folders: Iterable[str] | None = None) -> list[Distribution]:
    """Distributions in the order of Python's path, so that the first of a name is the one in use."""
    found = []
    for site in dict.fromkeys(os.path.realpath(each) for each in (sys.path if folders is None else folders)):
        for entry in sorted(os.listdir(site)) if os.path.isdir(site) and os.access(site, os.R_OK) else []:
            stem, extension = os.path.splitext(entry)
            if extension not in (".dist-info", ".egg-info"):
                continue
            if name and not canonical(stem).startswith(canonical(name)):
                continue
            metadata = _metadata(os.path.join(site, entry))
            own_name = canonical(header(metadata, "Name"))
            if own_name and (not name or own_name == canonical(name)):
                found.append(Distribution(own_name, header(metadata, "Version"), os.path.join(site, entry)))
    return found


def version(name: str) -> str | None:
    return next((each.version for each in installed(name)), None)


def is_native(path: str) -> bool:
    return bool(re.search(r"\.so(\.\d+)*$", path))
