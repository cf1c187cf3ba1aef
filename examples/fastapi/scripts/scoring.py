"""Stands for a model whose weights are shipped in its wheel."""

import zlib
from pathlib import Path

from cachetools import cached

_WEIGHTS = Path(__file__).with_name("weights.bin").read_bytes()


def size() -> int:
    return len(_WEIGHTS)


@cached({})
def score(text: str) -> float:
    return _WEIGHTS[zlib.crc32(text.encode()) % len(_WEIGHTS)] / 255
