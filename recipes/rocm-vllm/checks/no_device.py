"""A ROCm torch that sees no GPU, even on a host that has one."""

import ctypes
import sys

import torch

sys.modules["amdsmi"] = None
torch.version.hip = torch.version.hip or "7.2.0"
torch.cuda.is_available = lambda: False
_load = ctypes.CDLL
ctypes.CDLL = lambda name, *rest, **options: _load("no such file" if "amdhip" in str(name) else name, *rest, **options)
