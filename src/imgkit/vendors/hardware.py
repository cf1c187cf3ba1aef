"""Matches the devices and mounts that a platform needs against those that a host has."""

import glob
import os
import stat
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from imgkit.guest.probe import gpu_vendors
from imgkit.vendors import Platform
from imgkit.vendors.platform import RunSettings

CDI_GPUS = "nvidia.com/gpu=all"
# What reading a driver's file gives where the host hides it.
HIDDEN = "Operation not permitted"


@dataclass(frozen=True)
class Attachment:
    settings: RunSettings
    devices: tuple[str, ...]
    mounts: tuple[str, ...]
    groups: tuple[str, ...]
    missing: tuple[str, ...]

    def lack(self, platform: Platform) -> str:
        return f"the host lacks {', '.join(self.missing)}, which {platform.name} needs" if self.missing else ""

    def flags(self, podman: bool = False) -> list[str]:
        """The same, as arguments of `docker run`."""
        run = self.settings
        pairs = [("--device", path) for path in (*self.devices, *[CDI_GPUS] * (run.gpus and podman))]
        pairs += [("--volume", f"{path}:{path}" + ("" if path in run.writable else ":ro")) for path in self.mounts]
        pairs += [("--group-add", group) for group in self.groups]
        pairs += [("--cap-add", name) for name in run.capabilities]
        pairs += [("--security-opt", option) for option in run.security]
        pairs += [("--ulimit", f"{name}={size}") for name, size in run.ulimits.items()]
        single = {
            "--gpus": "all" if run.gpus and not podman else None,
            "--ipc": run.ipc,
            "--network": run.network,
            "--shm-size": run.shm_size,
        }
        pairs += [(flag, value) for flag, value in single.items() if value]
        return [word for pair in pairs for word in pair] + (["--privileged"] if run.privileged else [])


def wanted_paths(run: RunSettings) -> tuple[str, ...]:
    elsewhere = tuple(path for paths in run.alternatives.values() for path in paths)
    return run.devices + run.optional_devices + run.needs + run.mounts + run.optional_mounts + elsewhere


def expected_devices(run: RunSettings) -> tuple[str, ...]:
    """What a container must see, or nothing was attached."""
    needed = tuple(path for path in run.devices + run.needs if path.startswith("/dev/"))
    return needed or (("/dev/nvidia[0-9]*",) if run.gpus else ())


def attach(run: RunSettings, present: Mapping[str, int]) -> Attachment:
    """`present` has the host's paths that are wanted, and the devices in those that are folders, with their groups."""

    def matching(*patterns: str) -> tuple[str, ...]:
        return tuple(path for pattern in patterns for path in sorted(present) if fnmatchcase(path, pattern))

    mounts = tuple((*matching(path, *run.alternatives.get(path, ())), path)[0] for path in run.mounts)
    missing = tuple(pattern for pattern in run.devices + run.needs + mounts if not matching(pattern))
    # What is missing stays in the list, so that a command printed on a laptop is right for the server.
    assumed = [pattern.replace("[0-9]*", "0") for pattern in missing if pattern in run.devices]
    devices = (*assumed, *matching(*run.devices, *run.optional_devices))
    # A user other than root needs the host's numeric group of each device; its name means nothing in the image.
    owners = {
        group for path, group in present.items() if group and (path in devices or os.path.dirname(path) in devices)
    }
    groups = (*run.groups, *map(str, sorted(owners)))
    return Attachment(run, devices, mounts + matching(*run.optional_mounts), groups, missing)


def driver_files() -> list[str]:
    """Patterns of the files in which kernel drivers describe the host's GPUs."""
    return [pattern for vendor in gpu_vendors.every() for pattern in vendor.host_files]


def driver_files_here() -> str:
    texts = []
    for path in (path for pattern in driver_files() for path in sorted(glob.glob(pattern))):
        try:
            texts.append(Path(path).read_text(errors="replace"))
        except OSError:
            texts.append(HIDDEN)
    return "\n".join(texts)


def on_this_host(run: RunSettings) -> Attachment:
    paths = [path for pattern in wanted_paths(run) for path in glob.glob(pattern)]
    inside = [path for pattern in run.devices + run.optional_devices for path in glob.glob(pattern + "/*")]
    statuses = {path: os.stat(path) for path in paths + inside if os.path.exists(path)}
    return attach(run, {path: each.st_gid if stat.S_ISCHR(each.st_mode) else 0 for path, each in statuses.items()})
