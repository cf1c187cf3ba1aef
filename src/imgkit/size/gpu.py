"""How much of a file is code for each GPU target."""

import re

from imgkit.guest.probe import gpu_code
from imgkit.image.entries import Entry
from imgkit.image.rootfs import Tree

# rocBLAS, hipBLASLt, MIOpen, AITER and FlashInfer keep kernels in files or folders that are named for the target.
_KERNELS = (".hsaco", ".co", ".dat", ".kdb", ".aks2", ".cubin")
_AMD = re.compile(r"(?<![a-z0-9])gfx(?:1\d{3}|[6-9]\d[0-9a-f])(?![a-z0-9])")
_NVIDIA = re.compile(r"(?:(?<![a-z])s|S)m_?(\d{2,3}(?:[af](?![a-z]))?)(?!\d)")


def by_target(tree: Tree, entry: Entry, path: str) -> list[tuple[str, int]]:
    """A target may come twice, since gfx90a:xnack- counts as gfx90a."""
    if entry.is_elf and (code := tree.scan(path, gpu_code.scan).code):
        return [(each.target.partition(":")[0], each.size) for each in code]
    if not path.endswith(_KERNELS):
        return []
    named = [f"sm_{each}" for each in _NVIDIA.findall(path)] if path.endswith(".cubin") else _AMD.findall(path)
    return [(target, entry.size) for target in named[-1:]]
