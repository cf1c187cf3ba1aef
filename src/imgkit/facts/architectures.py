"""Which GPUs some compiled code runs on."""

import re
from collections.abc import Iterable

from imgkit.guest.probe.gpu_code import GpuCode

_NVIDIA = re.compile(r"(sm|compute)_(\d+)(\d)([af]?)")
_NAMED = {"volta": "7.0", "turing": "7.5", "ampere": "8.0", "ada": "8.9", "hopper": "9.0", "blackwell": "10.0"}
# The members of each generic target, from LLVM's AMDGPU guide.
GENERIC = {
    "gfx9-generic": r"gfx90[02469c]",
    "gfx9-4-generic": r"gfx9(4[012]|50)",
    "gfx10-1-generic": r"gfx101\d",
    "gfx10-3-generic": r"gfx103\d",
    "gfx11-generic": r"gfx11[05]\d",
    "gfx12-generic": r"gfx120\d",
    "amdgcnspirv": r"gfx\w+",
}


def runs(target: str, gpu: str) -> bool:
    """Whether code for a target, such as sm_80, compute_90a or gfx90a:xnack-, runs on a GPU such as sm_86."""
    code, card = _NVIDIA.fullmatch(target), _NVIDIA.fullmatch(gpu)
    if not code or not card:
        name = target.partition(":")[0]
        return name == gpu or bool(re.fullmatch(GENERIC.get(name, "(?!)"), gpu))
    built, has = (int(code[2]), int(code[3])), (int(card[2]), int(card[3]))
    if code[4] == "a":
        return built == has
    return built <= has and (built[0] == has[0] or (code[1] == "compute" and not code[4]))


def is_amd(target: str) -> bool:
    return target.startswith(("gfx", "amdgcn"))


def is_named_for_one(path: str) -> bool:
    """A file that is named for its GPU is chosen at run time."""
    return bool(re.search(r"(sm_?\d\d|gfx\d)[^/]*(/[^/]*)?$", path))


def covers(code: GpuCode, gpu: str) -> bool:
    """Whether any of its modules does. Some are for one GPU alone, and are chosen at run time."""
    return any(runs(each.target, gpu) for each in code.code)


def built_for(code: GpuCode) -> list[str]:
    """The GPUs that most of its modules are compiled for."""
    counts: dict[str, int] = {}
    for each in code.code:
        if not each.isa and each.target.partition(":")[0] not in GENERIC:
            counts[gpu_of(each.target)] = counts.get(gpu_of(each.target), 0) + each.modules
    return in_order(gpu for gpu, count in counts.items() if 2 * count > code.modules)


def listed(text: str) -> list[str]:
    """The GPUs in the value of a variable such as TORCH_CUDA_ARCH_LIST or PYTORCH_ROCM_ARCH."""
    words = (_NAMED.get(word, word) for word in re.split(r"[\s;,\"']+", text.lower().replace("+ptx", "")))
    found = (re.fullmatch(r"(\d\d?)\.(\d)[af]?|(gfx[\da-f]+)(:.*)?", word) for word in words)
    return in_order(each[3] or f"sm_{each[1]}{each[2]}" for each in found if each)


def in_order(targets: Iterable[str]) -> list[str]:
    return sorted(set(targets), key=lambda name: (name[0], len(gpu_of(name)), name))


def gpu_of(target: str) -> str:
    return target.partition(":")[0] if target.startswith("gfx") else target.rstrip("af")
