"""Every distribution, with what it asks of torch, and each file that more than one of them claims."""

from __future__ import annotations

import re
from typing import NamedTuple

from .. import distributions
from ..view import View


class Package(NamedTuple):
    """`torch` has its requirements of torch, and `native` says that it has compiled code."""

    name: str
    version: str
    folder: str
    torch: list[str]
    native: bool


class Metadata(NamedTuple):
    """`packages` are in the order of Python's path. `shared` has, by path, the hash that each owner recorded."""

    packages: list[Package]
    shared: dict[str, dict[str, str]]

    def by_name(self) -> dict[str, list[Package]]:
        """The one in use comes first."""
        found: dict[str, list[Package]] = {}
        for each in self.packages:
            found.setdefault(each.name, []).append(each)
        return found


def gather(view: View) -> Metadata:
    listed = []
    claims: dict[str, dict[str, str]] = {}
    for each in distributions.installed(view):
        files = distributions.recorded(view, each.folder)
        for path, recorded in files.items():
            claims.setdefault(path, {})[each.name] = recorded
        text = distributions.metadata(view, each.folder)
        wants = re.findall(r"^Requires-Dist: *(torch *[(=<>~!].*)", text, re.MULTILINE)
        listed.append(Package(*each, wants, any(map(distributions.is_native, files))))
    return Metadata(listed, {path: owners for path, owners in claims.items() if len(owners) > 1})
