"""CPU architectures, as images name them and as `uname -m` does."""

MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}


def host_arch() -> str:
    import platform

    machine = platform.machine()
    return next((arch for arch, own in MACHINES.items() if own == machine), machine)
