"""Compiles one kernel of each kind that vLLM compiles at its start, as the image's user and into its caches."""

import importlib.util
import os
import subprocess
import tempfile

import triton
from flashinfer.jit.page import gen_page_module
from triton.backends.compiler import GPUTarget

module = gen_page_module()
module.build(verbose=False)
assert module.jit_library_path.is_file()

KERNEL = """
import triton
import triton.language as tl

@triton.jit
def fill(out):
    tl.store(out, 1)
"""
with tempfile.TemporaryDirectory() as folder:
    # Triton reads a kernel's source from its file.
    with open(os.path.join(folder, "kernel.py"), "w") as file:
        file.write(KERNEL)
    spec = importlib.util.spec_from_file_location("kernel", file.name)
    spec.loader.exec_module(kernel := importlib.util.module_from_spec(spec))
    source = triton.compiler.ASTSource(kernel.fill, {"out": "*i32"})
    assert triton.compile(source, target=GPUTarget("cuda", 90, 32)).asm["cubin"]

    vllm = importlib.util.find_spec("vllm").submodule_search_locations[0]
    with open(os.path.join(folder, "gemm.cu"), "w") as file:
        file.write("#include <deep_gemm/impls/sm90_fp8_gemm_1d2d.cuh>\n")
    include = os.path.join(vllm, "third_party", "deep_gemm", "include")
    flags = ["-std=c++20", "--gpu-architecture=sm_90a", "--expt-relaxed-constexpr", "--cubin", f"-I{include}"]
    subprocess.run(["nvcc", *flags, file.name, "-o", os.path.join(folder, "gemm.cubin")], check=True)
