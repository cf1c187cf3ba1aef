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
def listed() -> list[tuple[str, Json]]:
    """Each native library as a package lists it, with that package."""
    found = []
    for each in distributions.installed():
        owner = {"kind": "wheel", "name": each.name, "version": each.version}
        found += [(path, owner) for path in each.files(containing=".so")]
    for listing in glob.glob(_DPKG + "/info/*.list"):
        name = os.path.basename(listing)[: -len(".list")].partition(":")[0]
        owner = {"kind": "system", "name": name, "version": system_packages().get(name, "")}
        found += [(path, owner) for path in read_text(listing).split("\n") if ".so" in path]
    return [(path, owner) for path, owner in found if distributions.is_native(path)]


@functools.lru_cache(maxsize=None)
def native_files() -> dict[str, list[Json]]:
    """The owners of each native library, by its real path. A -dev package's link does not make it one."""
    found: dict[str, list[Json]] = {}
    for path, owner in listed():
        if owner["kind"] == "wheel" or not os.path.islink(path):
            found.setdefault(os.path.realpath(path), []).append(owner)
    return found
