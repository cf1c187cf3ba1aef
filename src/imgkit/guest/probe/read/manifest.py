"""The image's manifest, and today's hash of each file that it vouches for."""

from __future__ import annotations

from typing import TypedDict

from ... import manifest
from .. import distributions
from ..view import View


class FileNow(TypedDict, total=False):
    """`sha256` is None for a file that is gone. One that is `unreadable` is hashed through the engine."""

    path: str | None
    sha256: str | None
    unreadable: bool


class ManifestFacts(TypedDict):
    """`versions` has the packages whose version kept a patch out.

    `sites` has the versions of each package in each folder that a pinned step installed into.
    """

    text: str
    files: dict[str, FileNow]
    versions: dict[str, str]
    sites: dict[str, dict[str, list[str]]]


def gather(view: View) -> ManifestFacts:
    text = view.files.text(manifest.PATH)
    files: dict[str, FileNow] = {}
    for location in manifest.locations(text):
        path = view.locate(location)
        try:
            files[location] = {"path": path, "sha256": view.files.sha256(path) if path else None}
        except PermissionError:
            files[location] = {"path": view.files.real(path or ""), "unreadable": True}
        except OSError:
            files[location] = {"path": path, "sha256": None}
    conditions = manifest.conditions(text)
    versions = {name: each.version for name in conditions for each in distributions.installed(view, name)[:1]}
    sites = {site: distributions.versions_in(view.files.names(site)) for site in manifest.sites(text)}
    return {"text": text, "files": files, "versions": versions, "sites": sites}
