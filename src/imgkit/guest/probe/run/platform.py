"""Which platform torch and vLLM detect in this container."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any, Sequence

from ..live import Live
from ..read import platform
from ..read.platform import Failure, Loaded, PlatformFacts
from .python import execute

if TYPE_CHECKING:
    from ..tables import TorchSigns, VersionSource


def gather(
    toolkit: Sequence[VersionSource], signs: TorchSigns, count_devices: bool, stub: str | None, vllm: bool
) -> PlatformFacts:
    found = platform.gather(Live(), toolkit)
    return found if found.torch is None else found._replace(loaded=_load(signs, count_devices, stub, vllm))


def _load(signs: TorchSigns, count_devices: bool, stub: str | None, vllm: bool) -> Loaded:
    doing = "import torch"
    try:
        torch: Any = importlib.import_module("torch")
        # torch.cuda.get_arch_list() answers nothing without a device.
        flags = getattr(torch._C, "_cuda_getArchFlags", lambda: "")()
        found = Loaded(tuple((flags or "").split()))
        if count_devices:
            doing = "counting devices"
            found = found._replace(devices=device_module(signs).device_count())
        if stub:
            doing = "the stub"
            execute(stub, "<stub>")
        if vllm:
            doing = "vLLM's choice of platform"
            chosen = importlib.import_module("vllm.platforms").current_platform
            found = found._replace(vllm=type(chosen).__name__, device_type=str(getattr(chosen, "device_type", "")))
    except Exception as error:
        import traceback

        traceback.print_exc()
        return Loaded(failure=Failure(doing, f"{type(error).__name__}: {error}"))
    return found


def device_module(signs: TorchSigns) -> Any:
    """torch.cuda, or its like for the platform."""
    torch = importlib.import_module("torch")
    if signs.companion:
        importlib.import_module(signs.companion)
    return getattr(torch, signs.device)
