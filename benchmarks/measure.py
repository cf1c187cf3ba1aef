"""Times whole commands, as a user waits for them."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

BIN = Path(sys.executable).parent


class Cost(NamedTuple):
    seconds: float
    megabytes: float


class Row(NamedTuple):
    work: str
    ours: str
    beside: str = ""
    result: str = ""


def cost(*argv, code=0):
    """The wall time of one command, and the peak resident memory of its process."""
    with tempfile.TemporaryFile() as output, tempfile.NamedTemporaryFile("r") as peak:
        started = time.perf_counter()
        # Through GNU time, since a child of this process would start with this process's peak.
        done = subprocess.run(["time", "-qo", peak.name, "-f", "%M", *map(str, argv)], stdout=output, stderr=output)
        seconds = time.perf_counter() - started
        if done.returncode != code:
            output.seek(max(output.seek(0, os.SEEK_END) - 3000, 0))
            sys.exit(f"{argv} ended with {done.returncode}:\n{output.read().decode(errors='replace')}")
        return Cost(seconds, int(peak.read()) * 1024 / 1e6)


def imgkit(*arguments, code=0):
    return cost(BIN / "imgkit", *arguments, code=code)


def medians(*works, runs=5):
    """The median seconds of each. They take turns, after one round that does not count."""
    rounds = [[work().seconds for work in works] for _ in range(runs + 1)]
    return [statistics.median(column) for column in zip(*rounds[1:], strict=True)]


def faster(work, ours, peer, theirs):
    return Row(work, f"{ours:.2f} s", f"{peer}: {theirs:.2f} s", f"{theirs / ours:.1f} times faster")


def slower(work, ours, peer, theirs):
    return Row(work, f"{ours:.2f} s", f"{peer}: {theirs:.2f} s", f"{ours / theirs:.2f} times its time")


def alone(work, value, unit):
    return Row(work, f"{value:.1f} {unit}")


def in_line(work, tenth, whole):
    return Row(
        work,
        f"{whole.seconds:.1f} s, {whole.megabytes:.0f} MB",
        f"a tenth: {tenth.seconds:.1f} s, {tenth.megabytes:.0f} MB",
        f"{whole.seconds / tenth.seconds:.1f} times its time",
    )
