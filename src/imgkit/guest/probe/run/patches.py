"""What each patch would do. Nothing is written."""

from __future__ import annotations

from ...patch import Patcher
from ...support import Json


def gather(patches: list[Json], switches: dict[str, str], folder: str | None = None) -> Json:
    patcher = Patcher(switches, folder)
    diffs = [bytes.fromhex(spec["diff"]) if "diff" in spec else None for spec in patches]
    return {"entries": [patcher.attempt(spec, diff) for spec, diff in zip(patches, diffs)]}
