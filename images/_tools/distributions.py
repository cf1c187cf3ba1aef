from __future__ import annotations
import os
import re
import sys
from typing import Iterable, NamedTuple
from ..support import canonical, read_text
class Distribution(NamedTuple):
    version: str
    folder: str
def header(metadata: str, name: str) -> str:
    found = re.search(rf"^{name}: *(.*?)\s*$", metadata, re.MULTILINE)
    return found.group(1) if found else ""
def installed(name: str, folders: Iterable[str] | None = None) -> list[Distribution]:
    found, name = [], canonical(name)
    for site in dict.fromkeys(os.path.realpath(each) for each in (sys.path if folders is None else folders)):
        for entry in sorted(os.listdir(site)) if os.path.isdir(site) and os.access(site, os.R_OK) else []:
            if entry.endswith((".dist-info", ".egg-info")) and canonical(entry).startswith(name):
                folder = os.path.join(site, entry)
                paths = (os.path.join(folder, "METADATA"), os.path.join(folder, "PKG-INFO"), folder)
                metadata = next(filter(None, map(read_text, paths)), "").partition("\n\n")[0]
                if canonical(header(metadata, "Name")) == name:
                    found.append(Distribution(header(metadata, "Version"), folder))
    return found
def version(name: str) -> str | None:
    return next((each.version for each in installed(name)), None)
