"""Which GPUs some compiled code runs on. Each vendor's rules are in guest/probe/gpu_vendors/."""

import re
from collections import Counter
from collections.abc import Iterable

from imgkit.guest.probe import gpu_vendors
from imgkit.guest.probe.gpu_code import GpuCode


def runs(target: str, gpu: str) -> bool:
    """Whether code for a target, such as sm_80, compute_90a or gfx90a:xnack-, runs on a GPU such as sm_86."""
    return gpu_vendors.of(target).runs(target, gpu)


def gpu_of(target: str) -> str:
    return gpu_vendors.of(target).gpu_of(target)


def needs_jit(target: str) -> bool:
    return gpu_vendors.of(target).needs_jit(target)


def is_specific(target: str) -> bool:
    return gpu_vendors.of(target).is_specific(target)


def is_named_for_one(path: str) -> bool:
    """A library whose name or folder names a GPU is chosen at run time."""
    end = "/".join(path.split("/")[-2:])
    return any(vendor.is_named_in(end) for vendor in gpu_vendors.every())


def covers(code: GpuCode, gpu: str) -> bool:
    """Whether any of its modules runs there."""
    return any(runs(each.target, gpu) for each in code.code)


def built_for(code: GpuCode) -> list[str]:
    """The GPUs that most of its modules are compiled for."""
    counts: Counter[str] = Counter()
    for each in code.code:
        if not gpu_vendors.of(each.target).is_generic(each.target):
            counts[gpu_of(each.target)] += each.modules
    return in_order(gpu for gpu, count in counts.items() if 2 * count > code.modules)


def listed(text: str) -> list[str]:
    """The GPUs in the value of a variable such as TORCH_CUDA_ARCH_LIST or PYTORCH_ROCM_ARCH."""
    words = re.split(r"[\s;,\"']+", text.lower())
    return in_order(gpu for word in words for vendor in gpu_vendors.every() if (gpu := vendor.from_arch_list(word)))


def in_order(targets: Iterable[str]) -> list[str]:
    return sorted(set(targets), key=lambda name: (name[0], len(gpu_of(name)), name))
