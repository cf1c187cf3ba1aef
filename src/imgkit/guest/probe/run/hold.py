"""Whether each held package is still as it was when the build first saw it. Every library is hashed."""

from __future__ import annotations

from typing import TypedDict

from ...support import HOME
from ...tools import hold


class Held(TypedDict):
    """`version` is the one that the build first saw, and `change` says how the package differs from it."""

    version: str
    change: str | None


def gather(names: list[str], home: str = HOME) -> dict[str, Held]:
    state, changed = hold.load(home)
    path = hold.search_path()
    present = hold.installed(path)
    facts: dict[str, Held] = {}
    for name in names:
        key = hold.canonical(name)
        if key in state:
            change = changed.get(key) or hold.change(key, state[key], present.get(key, {}), path, since=0)
            facts[name] = {"version": state[key]["version"], "change": change}
    return facts
