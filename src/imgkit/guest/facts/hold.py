"""Whether each held package is still as it was when the build first saw it. Every library is hashed."""

from __future__ import annotations

from ..support import HOME, Json
from ..tools import hold


def gather(names: list[str], home: str = HOME) -> Json:
    state, changed = hold.load(home)
    path = hold.search_path()
    present = hold.installed(path)
    facts = {}
    for name in names:
        key = hold.canonical(name)
        if key in state:
            change = changed.get(key) or hold.change(key, state[key], present.get(key, {}), path, since=0)
            facts[name] = {"version": state[key]["version"], "change": change}
    return facts
