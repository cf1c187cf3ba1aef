"""What each patch would do. Nothing is written."""

from __future__ import annotations

from typing import NamedTuple

from ...support import Json
from ...tools.patch import Patcher


class Tried(NamedTuple):
    name: str
    outcome: str
    detail: str


def gather(patches: list[Json], switches: dict[str, str], folder: str | None = None) -> list[Tried]:
    patcher = Patcher(switches, folder)
    diffs = [bytes.fromhex(spec["diff"]) if "diff" in spec else None for spec in patches]
    entries = (patcher.attempt(spec, diff) for spec, diff in zip(patches, diffs))
    return [Tried(each["name"], each["outcome"], each.get("detail") or "") for each in entries]
