"""CPU architectures, as images name them and as `uname -m` does."""

import os

MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}


def host_arch() -> str:
    machine = os.uname().machine
    return next((arch for arch, own in MACHINES.items() if own == machine), machine)
