"""Reads the manifest: which file each entry vouches for in the finished image, and with which hash."""

from __future__ import annotations

import fnmatch
import json
import posixpath
from typing import Iterator, NamedTuple

from .support import HOME, Json

PATH = HOME + "/manifest.json"
FORMAT = 1
PACKAGES = "packages"


class Claim(NamedTuple):
    """`location` is a path or package:NAME/path; None for a file that the image is not meant to keep.

    `lost` says that the file was overwritten before a later entry changed it again. `left_behind` says that
    it stayed in another stage, and that the recipe does not say what became of it.
    """

    path: str
    location: str | None
    sha256: str | None
    lost: bool
    left_behind: bool


def claims(manifest: Json) -> list[tuple[Json, list[Claim]]]:
    """Each entry once, with those of earlier stages, and what it claims."""
    entries = list(_flatten(manifest["entries"], ""))
    history: dict[str, list[tuple[Json, Json]]] = {}
    for entry in entries:
        for file in entry["files"]:
            history.setdefault(file["path"], []).append((entry, file))
    merged: dict[tuple[str, str, str], tuple[Json, list[Claim]]] = {}
    for entry in entries:
        identity = (entry["kind"], entry["name"], entry.get("fingerprint", ""))
        own = merged.setdefault(identity, (entry, []))[1]
        for file in entry["files"]:
            claim = _claim(entry, file, history[file["path"]])
            if claim and claim not in own:
                own.append(claim)
    return list(merged.values())


def locations(text: str) -> set[str]:
    """The files to hash for the manifest in `text`."""
    return {claim.location for _, own in claims_in(text) for claim in own if claim.location}


def sites(text: str) -> set[str]:
    """The folders that hold the packages which steps have pinned."""
    paths = (claim.path for entry, own in claims_in(text) if entry["kind"] == PACKAGES for claim in own)
    return {posixpath.dirname(path) for path in paths if path.startswith("/")}


def conditions(text: str) -> set[str]:
    """The packages whose version kept a patch out."""
    return {entry["when"]["package"] for entry, _ in claims_in(text) if "when" in entry}


def claims_in(text: str) -> list[tuple[Json, list[Claim]]]:
    try:
        return claims(json.loads(text))
    except (ValueError, KeyError, TypeError):  # the host reports it
        return []


def _claim(entry: Json, file: Json, history: list[tuple[Json, Json]]) -> Claim | None:
    position = max(n for n, (other, _) in enumerate(history) if _same(other, entry))
    latest, lost = history[position][1], False
    for _, later in history[position + 1 :]:
        if "before" not in later and entry["kind"] != "patch":
            return None  # the recipe replaces its own file on purpose
        lost = lost or later.get("before", later["sha256"]) != latest["sha256"]
        latest = later
    location = file.get("installed_as")
    unsaid = not location and not file.get("temporary")
    if unsaid and not file.get("left_behind"):
        location = file.get("imported_as", file["path"])
    return Claim(file["path"], location, latest["sha256"], lost, unsaid and not location)


def _same(one: Json, other: Json) -> bool:
    return all(one.get(key) == other.get(key) for key in ("kind", "name", "fingerprint"))


def _flatten(entries: list[Json], origin: str) -> Iterator[Json]:
    for number, entry in enumerate(entries):
        if entry["kind"] != "copy":
            yield {"files": [], **entry}
            continue
        label = f"{origin}{entry['stage']}#{number}:"
        for inner in _flatten(entry["entries"], label):
            inner.pop("when", None)  # it speaks of that stage's packages
            yield {**inner, "files": [_follow(file, entry, label) for file in inner["files"]]}


def _follow(file: Json, copy: Json, label: str) -> Json:
    """A file of another stage, as the copy leaves it: moved, or left behind."""
    source, path = posixpath.normpath(copy["from"]), file["path"]
    kept = {key: value for key, value in file.items() if key != "imported_as"}
    depth = source.count("/") + 1
    if fnmatch.fnmatchcase(start := "/".join(path.split("/")[:depth]), source.replace("[^", "[!")):
        source = start
    if path == source:
        moved = posixpath.join(copy["to"], posixpath.basename(path)) if copy["into_folder"] else copy["to"]
    elif path.startswith(source.rstrip("/") + "/"):
        moved = posixpath.join(copy["to"], posixpath.relpath(path, source))
    else:
        return {**kept, "path": label + path, "left_behind": True}
    return {**kept, "path": posixpath.normpath(moved)}
