"""Calls CUDA's real runtime as a compiled program does. Its argument is the Python that says which calls."""

import ctypes
import glob
import os
import sys
from ctypes import byref, c_int, c_size_t, c_void_p

runtime = ctypes.CDLL(glob.glob(f"/opt/cuda/{os.environ.get('MAJOR', '13')}/**/libcudart.so.*", recursive=True)[0])
runtime.cudaGetErrorString.restype = ctypes.c_char_p
register = getattr(runtime, "__cudaRegisterFatBinary")
register.restype = c_void_p


def call(name, *arguments):
    if status := getattr(runtime, name)(*arguments):
        raise RuntimeError(f"CUDA error: {runtime.cudaGetErrorString(status).decode()}")


def number(name, *arguments):
    call(name, byref(value := c_int()), *arguments)
    return value.value


def allocate(gib):
    call("cudaMalloc", byref(pointer := c_void_p()), c_size_t(int(gib * 2**30)))
    return pointer


def launch(code):
    image, stub = ctypes.create_string_buffer(bytes.fromhex(code)), ctypes.pointer(c_int())
    getattr(runtime, "__cudaRegisterFunction")(c_void_p(register(image)), stub, b"kernel", b"kernel")
    call("cudaLaunchKernel", stub)


def read(pointer):
    call("cudaMemcpy", byref(value := c_int()), pointer, c_size_t(4), 2)
    return value.value


exec(sys.argv[1])
