"""Prints, as JSON, what the driver says of the first GPU."""

import ctypes
import json
from ctypes import byref, c_int, c_size_t, c_void_p

import pynvml

driver, facts = ctypes.CDLL("libcuda.so.1"), {}
driver.cuInit(0)
for attribute in range(1, 148):
    is_known = not driver.cuDeviceGetAttribute(byref(value := c_int()), attribute, 0)
    facts[f"attribute {attribute}"] = value.value if is_known else None
driver.cuDevicePrimaryCtxRetain(byref(context := c_void_p()), 0)
driver.cuCtxSetCurrent(context)
driver.cuMemGetInfo_v2(byref(free := c_size_t()), byref(total := c_size_t()))
driver.cuDriverGetVersion(byref(version := c_int()))
facts |= {"free MiB": free.value >> 20, "total MiB": total.value >> 20, "CUDA": version.value}
pynvml.nvmlInit()
device = pynvml.nvmlDeviceGetHandleByIndex(0)
facts |= {"name": pynvml.nvmlDeviceGetName(device), "driver": pynvml.nvmlSystemGetDriverVersion()}
facts["NVML's total MiB"] = pynvml.nvmlDeviceGetMemoryInfo(device).total >> 20
print(json.dumps(facts))
