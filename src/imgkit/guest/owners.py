"""Which wheel or system package a file came from."""

from __future__ import annotations

import functools
import glob
import os

from . import distributions
from .support import Json, read_text

_DPKG = "/var/lib/dpkg"


@functools.lru_cache(maxsize=None)
def system_packages() -> dict[str, str]:
    return dpkg_versions(read_text(_DPKG + "/status"))


def dpkg_versions(status: str) -> dict[str, str]:
    header = distributions.header
    installed = [entry for entry in status.split("\n\n") if header(entry, "Status").endswith(" installed")]
    return {header(entry, "Package"): header(entry, "Version") for entry in installed}


@functools.lru_cache(maxsize=None)
def native_files() -> dict[str, list[Json]]:
    """The owners of each native library, by its real path."""
    found: dict[str, list[Json]] = {}
    for each in distributions.installed():
        for path in each.files(containing=".so"):
            if distributions.is_native(path):
                found.setdefault(os.path.realpath(path), []).append(
                    {"kind": "wheel", "name": each.name, "version": each.version}
                )
    for listing in glob.glob(_DPKG + "/info/*.list"):
        name = os.path.basename(listing)[: -len(".list")].partition(":")[0]
        for path in read_text(listing).split("\n"):
            if ".so" in path and distributions.is_native(path) and not os.path.islink(path):
                owner = {"kind": "system", "name": name, "version": system_packages().get(name, "")}
                found.setdefault(os.path.realpath(path), []).append(owner)
    return found
