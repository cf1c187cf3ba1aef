"""The agent on this machine, with no container around it."""

import os
import platform
import select
import signal
import subprocess
import time
from pathlib import Path

from imgkit import agent
from imgkit.facts.processes import Activity
from imgkit.facts.service import Exit

ARCH = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]


def program(arch=ARCH):
    return Path(agent.__file__).parent / "bin" / arch


def watched(*argv, until=lambda activity: False, patience=60, **options):
    """What the command did, and its exit, which is None if `until` held first or the time ran out."""
    activity, deadline = Activity(), time.monotonic() + patience
    keys = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "start_new_session": True, **options}
    with subprocess.Popen([program(), "watch", *argv], **keys) as child:
        try:
            while activity.main.code is None and not until(activity) and time.monotonic() < deadline:
                if select.select([child.stdout], [], [], 0.1)[0]:
                    if not (data := os.read(child.stdout.fileno(), 1 << 16)):
                        break
                    activity.feed(data)
        finally:
            os.killpg(child.pid, signal.SIGKILL)
    activity.close()
    return activity, None if activity.main.code is None else Exit(activity.main.code)
