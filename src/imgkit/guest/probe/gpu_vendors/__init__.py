"""What imgkit knows of a GPU vendor that a table in platforms/ cannot say: its code format and its targets.

Each module of this package defines one `VENDOR`, and is found by being here. They run in the image and on the host.
A *target* is what a compiler builds for, such as sm_90a. A *GPU* is named by its plain target, such as sm_90.
"""

from __future__ import annotations

import functools
import importlib
import os
from typing import Mapping, NamedTuple, Sequence

from ..files import Data

# No real library comes near these. They bound the time that a damaged one takes.
MOST_TARGETS, MOST_ENTRIES = 1024, 500_000


class Entry(NamedTuple):
    """A module's code for one target. `isa` is the version of code that the driver compiles, such as PTX.

    With `is_zstd`, it is packed in a way that only later drivers unpack.
    """

    target: str
    isa: str
    size: int
    is_zstd: bool = False


class Vendor:
    """A vendor sets the first three attributes and `read_module`. By default, code runs only on its own target."""

    prefixes: tuple[str, ...] = ()  # how the names of its targets start
    section = ""  # the ELF section that holds its code
    unlinked_section = ""  # the one with the parts of a module, which the driver can link itself
    magic = b""  # a pattern of the first bytes of each module there
    host_files: tuple[str, ...] = ()  # where its kernel driver describes the host, as patterns
    visible_variable = ""  # lists the GPUs that a program may use
    override_variable = ""  # makes its runtime take the GPU for another

    def read_module(self, data: Data, at: int, end: int) -> tuple[list[Entry] | None, int]:
        """The entries of the module at `at`, or None if they are packed in an unknown way, and where it ends.

        Raises ValueError or struct.error if it is damaged.
        """
        raise NotImplementedError

    def runs(self, target: str, gpu: str) -> bool:
        return self.gpu_of(target) == gpu

    def targets_for(self, gpu: str) -> list[str]:
        """Every target whose code runs on it."""
        return [gpu]

    def gpu_of(self, target: str) -> str:
        """The target without its feature suffixes."""
        return target

    def is_generic(self, target: str) -> bool:
        """Whether it stands for several GPUs, and is none itself."""
        return self.needs_jit(target)

    def needs_jit(self, target: str) -> bool:
        """Whether the driver must compile it first."""
        return False

    def is_specific(self, target: str) -> bool:
        """Whether it uses features of one GPU or family, so that a library chooses it at run time."""
        return False

    def parse_gpu(self, text: str) -> str | None:
        """The GPU that a user means by this lower-case text, if it is one of this vendor's targets."""
        return self.gpu_of(text) if text.startswith(self.prefixes) else None

    def from_arch_list(self, word: str) -> str | None:
        """The GPU that a lower-case word stands for in a variable such as TORCH_CUDA_ARCH_LIST."""
        return self.parse_gpu(word)

    def to_arch_list(self, gpu: str) -> str:
        return gpu

    def is_named_in(self, path: str) -> bool:
        """Whether this end of a library's path names one of its GPUs."""
        return False

    def kernel_file_targets(self, path: str) -> list[str]:
        """For a file of kernels, those that its folders and its name say that it is for. `prune` goes by this."""
        return []

    def read_host(self, text: str) -> Host:
        """`text` is the content of every vendor's `host_files`."""
        return Host()

    def features(self, env: Mapping[str, str], given: tuple[str, ...]) -> tuple[str, ...]:
        """The modes that a GPU runs in under these variables, beside those that are `given`."""
        return given

    def sets_mode(self, env: Mapping[str, str]) -> str:
        """The variable that gives those `features`."""
        return ""

    def gpus_needed(self, visible: str) -> int | None:
        """How many a container must have for that list to name one. None if it names none, and 0 if one by its ID."""
        return 1

    def packs(self, names: Sequence[str]) -> dict[str, list[str]]:
        """Among a folder's files, the targets of each archive of kernels that a library's code was moved to."""
        return {}

    def override(self, env: Mapping[str, str], gpu: str) -> tuple[str, bool] | None:
        """The GPU whose code `override_variable` makes the runtime load on `gpu`, and whether that can work."""
        return None


class Host(NamedTuple):
    """Each of `gpus` is a product's name or a target."""

    gpus: tuple[str, ...] = ()
    driver: str | None = None


@functools.lru_cache(maxsize=None)
def every() -> tuple[Vendor, ...]:
    files = sorted(name for name in os.listdir(__path__[0]) if name.endswith(".py") and name[0].isalpha())
    return tuple(importlib.import_module(f"{__name__}.{name[:-3]}").VENDOR for name in files)


def of(target: str) -> Vendor:
    """A target of a platform that has only a table gets the defaults."""
    return next((vendor for vendor in every() if target.startswith(vendor.prefixes)), _TABLE_ONLY)


def kernel_file_targets(path: str) -> list[str]:
    return [target for vendor in every() for target in vendor.kernel_file_targets(path)]


_TABLE_ONLY = Vendor()
