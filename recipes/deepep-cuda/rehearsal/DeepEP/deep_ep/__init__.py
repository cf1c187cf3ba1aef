"""A miniature with the anchors and the order of imports of DeepEP's package."""

import ctypes
import filecmp
import glob
import os

from .utils.find_pkgs import find_nccl_root

# In DeepEP, `import torch` maps the library.
ctypes.CDLL(f'{find_nccl_root()}/lib/libnccl.so.2')


def check_nccl_so():
    if os.environ.get('EP_SUPPRESS_NCCL_CHECK', '0') != '0':
        return
    with open('/proc/self/maps') as maps:
        mapped = {line.split()[-1] for line in maps if 'libnccl' in line}
    assert len(mapped) < 2, f'more than one NCCL: {mapped}'
    loaded_nccl_so = min(mapped, default=None)

    linked_nccl_so_candidates = sorted(glob.glob(f'{find_nccl_root()}/lib/libnccl.so*'))
    assert filecmp.cmp(loaded_nccl_so, linked_nccl_so_candidates[0]), 'the loaded NCCL is not the installed one'


def init_jit():
    from . import _C  # noqa: F401


# Run initialization
check_nccl_so()
init_jit()

from .utils import EventHandle  # noqa: E402, F401
