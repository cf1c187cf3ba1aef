"""With amdsmi out of reach, vLLM still names the device and does not crash on the other questions."""

import sys
import types

import torch

sys.modules["amdsmi"] = None
torch.version.hip = torch.version.hip or "7.2.0"
torch.cuda.is_available = lambda: True
device = types.SimpleNamespace(gcnArchName="gfx942", name="AMD Instinct MI300X", uuid="stubbed-uuid")
torch.cuda.get_device_properties = lambda _=None: device

from vllm.platforms import current_platform  # noqa: E402

assert current_platform.get_device_name(0) == "AMD_Instinct_MI300X"
assert current_platform.get_device_uuid(0) == "stubbed-uuid"
assert current_platform.is_fully_connected([0, 1]) is False
