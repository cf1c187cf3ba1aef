"""Whether each held package is still as it was when the build first saw it."""

from __future__ import annotations

from typing import TypedDict

from ... import hold


class Held(TypedDict):
    """`version` is the one that the build first saw, and `change` says how the package differs from it."""

    version: str
    change: str | None


def gather(names: list[str]) -> dict[str, Held]:
    state = hold.load()
    return {
        name: {"version": state[name]["version"], "change": hold.change(name, state[name])}
        for name in names
        if name in state
    }
