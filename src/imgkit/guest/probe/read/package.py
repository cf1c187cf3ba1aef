"""Installed distributions whose name matches."""

from __future__ import annotations

import fnmatch

from ..distributions import Distribution, canonical, installed
from ..view import View


def gather(view: View, name: str) -> list[Distribution]:
    found = installed(view, None if "*" in name else name)
    return [each for each in found if fnmatch.fnmatchcase(each.name, canonical(name))]
