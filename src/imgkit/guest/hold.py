"""Stops the build at the step that changes a held package: its version or one of its native libraries."""

from __future__ import annotations

import json
import os
import sys

from . import distributions, support
from .support import Json, digest_file, read_text

STATE = support.HOME + "/held.json"


def _stamp(path: str) -> list[int] | None:
    # Whole seconds, since layers keep no more.
    return [os.stat(path).st_size, int(os.stat(path).st_mtime)] if os.path.exists(path) else None


def snapshot(name: str) -> Json | None:
    found = distributions.installed(name)
    if not found:
        return None
    paths = [path for path in found[0].files(".so") if distributions.is_native(path) and os.path.isfile(path)]
    libraries = {path: {"stamp": _stamp(path), "sha256": digest_file(path)} for path in paths}
    return {"version": found[0].version, "libraries": libraries}


def change(name: str, held: Json) -> str | None:
    """How the package differs from its snapshot. Gigabytes are hashed again only if size or time moved."""
    found = distributions.installed(name)
    if not found:
        return f"{name} {held['version']} was removed"
    for other in found:
        in_use = os.path.dirname(other.folder) == os.path.dirname(found[0].folder)
        if in_use and other.version != held["version"]:
            return f"{name} went from {held['version']} to {other.version}"
    for path, library in held["libraries"].items():
        stamp = _stamp(path)
        if stamp != library["stamp"] and (stamp is None or digest_file(path) != library["sha256"]):
            return f"{path}, of {name} {held['version']}, was {'replaced' if stamp else 'removed'}"
        library["stamp"] = stamp
    return None


def load() -> Json:
    return dict(json.loads(read_text(STATE) or "{}"))


def main(names: list[str]) -> int:
    inherited = load()
    state = {name: inherited[name] for name in names if name in inherited}
    changes = [found for found in (change(name, held) for name, held in state.items()) if found]
    for found in changes:
        print(f"imgkit: this step changed a held package: {found}")
    if changes:
        print("imgkit: pin it in this step, use no_deps, or take it out of 'hold'.")
        return 4
    for name in names:
        state[name] = state.get(name) or snapshot(name)
    with open(STATE, "w", encoding="utf-8") as file:
        json.dump({name: held for name, held in state.items() if held}, file, sort_keys=True)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
