"""Installed distributions whose name matches."""

from __future__ import annotations

import fnmatch

from .. import distributions
from ..support import Json, canonical


def gather(name: str) -> Json:
    found = distributions.installed(None if "*" in name else name)
    return {"found": [each._asdict() for each in found if fnmatch.fnmatchcase(each.name, canonical(name))]}
