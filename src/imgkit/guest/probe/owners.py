"""Which wheel or system package a file came from."""

from __future__ import annotations

import posixpath
from typing import NamedTuple

from . import distributions
from .view import View

DPKG_STATUS = "/var/lib/dpkg/status"


class Owner(NamedTuple):
    """`kind` is wheel or system."""

    kind: str
    name: str
    version: str


def system_packages(view: View) -> dict[str, str]:
    return view.once(_system_packages)


def _system_packages(view: View) -> dict[str, str]:
    return dpkg_versions(view.files.text(DPKG_STATUS))


def dpkg_versions(status: str) -> dict[str, str]:
    return _dpkg_field(status, "Version")


def dpkg_sources(status: str) -> dict[str, str]:
    """As dpkg has them: `glibc`, `bash (5.2-2)` where the version differs, and none where the package is its own."""
    return {name: source for name, source in _dpkg_field(status, "Source").items() if source}


def _dpkg_field(status: str, field: str) -> dict[str, str]:
    header = distributions.header
    installed = [entry for entry in status.split("\n\n") if header(entry, "Status").endswith(" installed")]
    return {header(entry, "Package"): header(entry, field) for entry in installed}


def listed(view: View) -> list[tuple[str, Owner]]:
    """Each native library as a package lists it, with that package."""
    return view.once(_listed)


def _listed(view: View) -> list[tuple[str, Owner]]:
    found = []
    for each in distributions.installed(view):
        owner = Owner("wheel", each.name, each.version)
        found += [(path, owner) for path in distributions.recorded(view, each.folder, containing=".so")]
    for listing in view.files.glob("/var/lib/dpkg/info/*.list"):
        name = posixpath.basename(listing)[: -len(".list")].partition(":")[0]
        owner = Owner("system", name, system_packages(view).get(name, ""))
        found += [(path, owner) for path in view.files.text(listing).split("\n") if ".so" in path]
    return [(path, owner) for path, owner in found if distributions.is_native(path)]


def of_conda(view: View, prefix: str) -> set[str]:
    """The native libraries that conda installed in an environment."""
    records = (view.files.text(path) for path in view.files.glob("conda-meta/*.json", prefix))
    lines = (line for text in records for line in text.split('"') if ".so" in line)
    return {posixpath.join(prefix, line) for line in lines if distributions.is_native(line)}


def of_wheels(view: View) -> dict[str, list[str]]:
    """The native libraries of each Python distribution, as it lists them."""
    found: dict[str, list[str]] = {}
    for path, owner in listed(view):
        if owner.kind == "wheel":
            found.setdefault(owner.name, []).append(path)
    return found


def native_files(view: View) -> dict[str, list[Owner]]:
    """The owners of each native library, by its real path. A -dev package's link does not make it one."""
    return view.once(_native_files)


def _native_files(view: View) -> dict[str, list[Owner]]:
    found: dict[str, list[Owner]] = {}
    for path, owner in listed(view):
        if owner.kind == "wheel" or not view.files.is_link(path):
            found.setdefault(view.files.real(path), []).append(owner)
    return found
