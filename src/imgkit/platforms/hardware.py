"""What a platform needs of a host, set against what one host has."""

import glob
import os
import stat
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

from imgkit.platforms import Platform, RunSettings


@dataclass(frozen=True)
class Attachment:
    settings: RunSettings
    devices: tuple[str, ...]
    mounts: tuple[str, ...]
    groups: tuple[str, ...]
    missing: tuple[str, ...]

    def lack(self, platform: Platform) -> str:
        return f"the host lacks {', '.join(self.missing)}, which {platform.name} needs" if self.missing else ""

    def flags(self) -> list[str]:
        """The same, as arguments of `docker run`."""
        run = self.settings
        pairs = [("--device", path) for path in self.devices]
        pairs += [("--volume", f"{path}:{path}" + ("" if path in run.writable else ":ro")) for path in self.mounts]
        pairs += [("--group-add", group) for group in self.groups]
        pairs += [("--cap-add", name) for name in run.capabilities]
        pairs += [("--security-opt", option) for option in run.security]
        pairs += [("--ulimit", f"{name}={size}") for name, size in run.ulimits.items()]
        single = {
            "--gpus": "all" if run.gpus else None,
            "--ipc": run.ipc,
            "--network": run.network,
            "--shm-size": run.shm_size,
        }
        pairs += [(flag, value) for flag, value in single.items() if value]
        return [word for pair in pairs for word in pair] + (["--privileged"] if run.privileged else [])


def wanted_paths(run: RunSettings) -> tuple[str, ...]:
    return run.devices + run.optional_devices + run.needs + run.mounts + run.optional_mounts


def attach(run: RunSettings, present: Mapping[str, int]) -> Attachment:
    """`present` has the host's paths that are wanted, and the devices in those that are folders, with their groups."""

    def matching(*patterns: str) -> tuple[str, ...]:
        return tuple(path for pattern in patterns for path in sorted(present) if fnmatchcase(path, pattern))

    missing = tuple(pattern for pattern in run.devices + run.needs + run.mounts if not matching(pattern))
    # What is missing stays in the list, so that a command printed on a laptop is right for the server.
    assumed = [pattern.replace("[0-9]*", "0") for pattern in missing if pattern in run.devices]
    devices = (*assumed, *matching(*run.devices, *run.optional_devices))
    # A user other than root needs the host's numeric group of each device; its name means nothing in the image.
    owners = {
        group for path, group in present.items() if group and (path in devices or os.path.dirname(path) in devices)
    }
    groups = (*run.groups, *map(str, sorted(owners)))
    return Attachment(run, devices, run.mounts + matching(*run.optional_mounts), groups, missing)


def on_this_host(run: RunSettings) -> Attachment:
    paths = [path for pattern in wanted_paths(run) for path in glob.glob(pattern)]
    inside = [path for pattern in run.devices + run.optional_devices for path in glob.glob(pattern + "/*")]
    statuses = {path: os.stat(path) for path in paths + inside if os.path.exists(path)}
    return attach(run, {path: each.st_gid if stat.S_ISCHR(each.st_mode) else 0 for path, each in statuses.items()})
