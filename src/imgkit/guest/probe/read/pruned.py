"""The record that `prune` leaves of the GPUs whose kernel files it has left out."""

from __future__ import annotations

import contextlib
import json
from dataclasses import dataclass

from ...support import HOME
from .. import gpu_vendors
from ..files import Files

PATH = HOME + "/pruned.json"


@dataclass(frozen=True)
class Pruned:
    """The image was pruned for `gpus`, and has lost the files for the targets in `dropped`."""

    gpus: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()

    def covers(self, path: str) -> bool:
        targets = gpu_vendors.kernel_file_targets(path) if self.dropped else []
        return bool(targets) and set(targets) <= set(self.dropped)


def read(files: Files) -> Pruned:
    with contextlib.suppress(ValueError, KeyError, TypeError):
        record = json.loads(files.text(PATH))
        return Pruned(tuple(map(str, record["gpus"])), tuple(map(str, record["dropped"])))
    return Pruned()
