"""What torch was built for, and what torch and vLLM make of this container."""

from __future__ import annotations

import importlib
import traceback
from typing import Any

from .. import distributions, vendor
from ..support import Json
from .python import execute


def gather(toolkit: list[Json], load: bool, signs: Json, count_devices: bool, stub: str | None, vllm: bool) -> Json:
    packages = {each.name: each.version for each in reversed(distributions.installed())}
    facts: Json = {"torch": vendor.torch_build(), "packages": packages, "toolkit": vendor.find_version(toolkit)}
    if facts["torch"] is None or not load:
        return facts
    doing = "import torch"
    try:
        torch: Any = importlib.import_module("torch")
        # torch.cuda.get_arch_list() answers nothing without a device.
        flags = getattr(torch._C, "_cuda_getArchFlags", lambda: "")()
        facts["archs"] = (flags or "").split()
        if count_devices:
            doing = "counting devices"
            facts["devices"] = vendor.device_module(signs).device_count()
        if stub:
            doing = "the stub"
            execute(stub, "<stub>")
        if vllm:
            doing = "vLLM's choice of platform"
            chosen = importlib.import_module("vllm.platforms").current_platform
            facts["vllm"] = {"platform": type(chosen).__name__, "device_type": getattr(chosen, "device_type", "")}
    except Exception as error:
        traceback.print_exc()
        facts["failure"] = {"of": doing, "error": f"{type(error).__name__}: {error}"}
    return facts
