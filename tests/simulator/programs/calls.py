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


class Sides(ctypes.Structure):
    _fields_ = (("x", c_int), ("y", c_int), ("z", c_int))


def launch(code, blocks=1, threads=32, shared=0, asked=0):
    image, stub = ctypes.create_string_buffer(bytes.fromhex(code)), ctypes.pointer(c_int())
    getattr(runtime, "__cudaRegisterFunction")(c_void_p(register(image)), stub, b"kernel", b"kernel")
    if asked:
        call("cudaFuncSetAttribute", stub, 8, asked << 10)
    call("cudaLaunchKernel", stub, Sides(blocks, 1, 1), Sides(threads, 1, 1), None, c_size_t(shared << 10), None)


def capture(then):
    call("cudaStreamCreate", byref(stream := c_void_p()))
    call("cudaStreamBeginCapture", stream, 0)
    call(then, stream, byref(c_void_p()))


def fork():
    if os.fork():
        sys.exit(bool(os.wait()[1]))


def read(pointer):
    call("cudaMemcpy", byref(value := c_int()), pointer, c_size_t(4), 2)
    return value.value


exec(sys.argv[1])
