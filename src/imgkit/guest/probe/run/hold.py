"""Whether each held package is still as it was when the build first saw it."""

from __future__ import annotations

from ... import hold
from ...support import Json


def gather(names: list[str]) -> Json:
    state = hold.load()
    return {
        name: {"version": state[name]["version"], "change": hold.change(name, state[name])}
        for name in names
        if name in state
    }
