"""What vLLM asks amdsmi, answered by torch or HIP where amdsmi is absent, broken or sees no GPU."""

import ctypes
import functools
import logging

logger = logging.getLogger(__name__)


def has_device():
    """A ROCm build of torch alone is not enough: with no GPU, choosing ROCm crashes at import."""
    try:
        import torch
    except Exception:
        return False
    return bool(getattr(torch.version, "hip", None)) and (torch.cuda.is_available() or _hip_devices() > 0)


def _hip_devices():
    """vLLM has torch count devices through amdsmi, so torch repeats a wrong count of none. HIP itself does not."""
    with open("/proc/self/maps") as maps:
        mapped = [line.split(None, 5)[5].strip() for line in maps if "/libamdhip64" in line]
    count = ctypes.c_int()
    try:
        status = ctypes.CDLL(mapped[0] if mapped else "libamdhip64.so").hipGetDeviceCount(ctypes.byref(count))
    except (OSError, AttributeError):
        return 0
    return count.value if status == 0 else 0


def _properties(device_id):
    import torch

    return torch.cuda.get_device_properties(device_id)


def get_device_name(platform, device_id=0):
    # vLLM looks up its tuned kernels under names like AMD_Instinct_MI300X.
    return _properties(device_id).name.replace(" ", "_")


def get_device_uuid(platform, device_id=0):
    return str(getattr(_properties(device_id), "uuid", ""))


def is_fully_connected(platform, physical_device_ids):
    # torch cannot tell XGMI from PCIe. Saying no only makes vLLM use RCCL in place of its own all-reduce.
    return len(physical_device_ids) < 2


def get_all_device_numa_nodes(platform):
    # torch has no answer, and None turns automatic NUMA binding off.
    return None


_ANSWERS = {
    answer.__name__: answer
    for answer in (get_device_name, get_device_uuid, is_fully_connected, get_all_device_numa_nodes)
}


def with_answer(ask_amdsmi):
    """`ask_amdsmi`, falling back to the function of the same name above."""
    answer = _ANSWERS.get(ask_amdsmi.__name__)
    if not answer:
        return ask_amdsmi

    @functools.wraps(ask_amdsmi)
    def ask(*args, **kwargs):
        try:
            return ask_amdsmi(*args, **kwargs)
        except Exception as error:
            logger.debug("amdsmi cannot answer %s: %r", answer.__name__, error)
            return answer(*args, **kwargs)

    return ask
