"""What a server's log says of the GPU's memory once it has built its model."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

_GIB = 1 << 30
_NUMBER = r"(-?\d{1,6}(?:\.\d{1,6})?) ?Gi?B"
# vLLM's words, old and new, and SGLang's. Each means 2**30 bytes.
_WEIGHTS = re.compile(rf"(?:Model loading took|Loading model weights took|Load weight end.*mem usage=) ?{_NUMBER}")
_LEFT = re.compile(rf"(?:Available KV cache memory:|reserved for KV Cache is|Load weight end.*avail mem=) ?{_NUMBER}")


@dataclass(frozen=True)
class ModelMemory:
    """In bytes, on one GPU. `left` is what the server has for its KV cache, if it got that far."""

    weights: int
    left: int | None = None

    @classmethod
    def read(cls, lines: Iterable[str]) -> "ModelMemory | None":
        text = "\n".join(lines)
        weights, left = (
            int(float(found[1]) * _GIB) if (found := each.search(text)) else None for each in (_WEIGHTS, _LEFT)
        )
        return None if weights is None else cls(weights, left)

    def __str__(self) -> str:
        left = "" if self.left is None else f", and leave {self.left / _GIB:.2f} GiB for the KV cache"
        return f"the weights take {self.weights / _GIB:.2f} GiB{left}"
