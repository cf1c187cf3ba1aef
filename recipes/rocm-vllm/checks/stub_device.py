"""Pretends that torch sees one MI300X. It runs in a check's own process, and is no part of the image."""

import types

import torch

torch.version.hip = torch.version.hip or "7.2.0"
torch.cuda.is_available = lambda: True
torch.cuda.get_device_properties = lambda device=None: types.SimpleNamespace(
    gcnArchName="gfx942:sramecc+:xnack-", name="AMD Instinct MI300X", uuid="stubbed-uuid"
)
