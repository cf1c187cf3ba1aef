"""Runs one real all-reduce through torch.distributed, with one process a device."""

from __future__ import annotations

import importlib
import json
import os
import sys
import time
import types
from typing import TYPE_CHECKING, Any, NamedTuple

from .platform import device_module

if TYPE_CHECKING:
    from ..tables import TorchSigns

_FOLDER = os.path.abspath(os.path.join(__file__, *[".."] * (__name__.count(".") + 1)))
_RANK = f"import sys; sys.path.append({_FOLDER!r}); from {__package__} import all_reduce; all_reduce.rank()"
ELEMENTS = 1 << 18


class Sums(NamedTuple):
    """`extremes` has the least and the greatest element that each rank got; none if there were too few devices."""

    devices: int
    extremes: list[list[float]]


def gather(signs: TorchSigns, ranks: int | None) -> Sums:
    import subprocess
    import tempfile

    devices = (ranks or 2) if signs.device == "cpu" else device_module(signs).device_count()
    size = ranks or devices
    if not 0 < size <= devices:
        return Sums(devices, [])
    with tempfile.TemporaryDirectory() as folder:
        plans = [json.dumps([vars(signs), number, size, folder]) for number in range(size)]
        children = [subprocess.Popen([sys.executable, "-B", "-c", _RANK, plan]) for plan in plans]
        # When one rank dies, the others would wait for it until the time limit.
        while None in (codes := [child.poll() for child in children]) and not any(codes):
            time.sleep(0.05)
        for child in children:
            child.kill()
        if any(codes):
            number = next(number for number, code in enumerate(codes) if code)
            raise RuntimeError(f"rank {number} of {size} ended with {codes[number]}")
        sums = []
        for number in range(size):
            with open(os.path.join(folder, str(number))) as file:
                sums.append(json.load(file))
    return Sums(devices, sums)


def rank() -> None:
    """Rank n gives n + 1 in every element, and writes down the least and the greatest that it gets back."""
    table, number, size, folder = json.loads(sys.argv[1])
    signs: Any = types.SimpleNamespace(**table)
    torch: Any = importlib.import_module("torch")
    distributed: Any = importlib.import_module("torch.distributed")
    device = "cpu"
    if signs.device != "cpu":
        device_module(signs).set_device(number)
        device = f"{signs.device}:{number}"
    distributed.init_process_group(signs.backend, init_method=f"file://{folder}/store", rank=number, world_size=size)
    tensor = torch.full((ELEMENTS,), float(number + 1), device=device)
    distributed.all_reduce(tensor)
    with open(os.path.join(folder, str(number)), "w") as file:
        json.dump([tensor.min().item(), tensor.max().item()], file)
    distributed.destroy_process_group()
