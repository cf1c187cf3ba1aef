"""The simulated GPU: a library that answers as a GPU and its driver would, and runs no kernel.

hatch_build.py compiles the C files of this folder when imgkit is installed. core/libraries.c says how it gets between
a program and the vendor's libraries.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from imgkit.util.errors import UsageError

FOLDER = "/.imgkit-gpu"
EVENTS = f"{FOLDER}/events"
_LIBRARY = "libimgkit-gpu.so"
# The image's own entries come first, as they do on a host.
_ADDED = {"LD_PRELOAD": f"{FOLDER}/{_LIBRARY}", "LD_LIBRARY_PATH": FOLDER, "LIBRARY_PATH": FOLDER, "PATH": FOLDER}
_USUAL_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# What NVIDIA's container runtime puts into a container. All of ROCm is in the image.
_OF_NVIDIA = {"libcuda.so.1": "libcuda.so.1", "libcuda.so": "libcuda.so.1", "libnvidia-ml.so.1": "libnvidia-ml.so.1"}

# JAX and start scripts look for these, and nothing that is simulated opens them.
_DEVICES = {"cuda": ("/dev/nvidia0", "/dev/nvidiactl", "/dev/nvidia-uvm"), "hip": ("/dev/kfd", "/dev/dri/renderD128")}


@dataclass(frozen=True)
class SimulatedGpu:
    """`settings` are for the library. Without `is_named`, imgkit chose it, and the cluster's may be another."""

    name: str
    driver: str
    api: str
    settings: tuple[tuple[str, str], ...]
    is_named: bool = True

    def __str__(self) -> str:
        return f"a simulated {self.name}" + f" with driver {self.driver}" * bool(self.driver)

    @property
    def devices(self) -> tuple[str, ...]:
        return _DEVICES[self.api]

    def files(self, arch: str) -> dict[str, bytes]:
        """What goes into FOLDER."""
        here, is_nvidia = Path(__file__).parent, self.api == "cuda"
        compiled = {_LIBRARY: _LIBRARY} | (_OF_NVIDIA if is_nvidia else {})
        try:
            files = {name: (here / "bin" / arch / source).read_bytes() for name, source in compiled.items()}
        except FileNotFoundError:
            raise UsageError(f"this copy of imgkit has no GPU for {arch}", advice="Install it with pip.") from None
        files |= {"nvidia-smi": (here / "nvidia/nvidia-smi").read_bytes()} if is_nvidia else {}
        return files | {"events": b"", "settings": "".join(f"{key}='{text}'\n" for key, text in self.settings).encode()}


def variables(env: Mapping[str, str]) -> dict[str, str]:
    """Those that change, for a process that would have had `env`."""
    before = {"PATH": _USUAL_PATH, **env}
    return {name: ":".join(filter(None, (before.get(name), added))) for name, added in _ADDED.items()}


def without(env: Mapping[str, str]) -> dict[str, str]:
    """The variables that a process on the simulated GPU would have had on a real one."""
    own = {
        name: ":".join(part for part in env[name].split(":") if part != added)
        for name, added in _ADDED.items()
        if added in env.get(name, "")
    }
    return {name: value for name, value in {**env, **own}.items() if value or name not in own}
