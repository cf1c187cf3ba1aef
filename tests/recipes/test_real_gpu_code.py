"""The reader of GPU code and `fit`, against what NVIDIA's and AMD's compilers really made."""

import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from support import downloads
from support.cuda import toolkit
from support.images import inside, make
from support.project import run
from support.roots import Root

from imgkit import api, vendors
from imgkit.facts import needs
from imgkit.fit import host
from imgkit.fit.reason import verdict_of
from imgkit.fit.verdict import judge
from imgkit.guest.probe import gpu_code
from imgkit.guest.probe.files import Folder
from imgkit.guest.probe.view import Python, View
from imgkit.verify import fit_facts

pytestmark = pytest.mark.large
KNOWN = vendors.builtin()
PROGRAM = """
#include <cstdio>
__global__ void kernel() {}
int main() {
    kernel<<<1, 1>>>();
    cudaError_t error = cudaGetLastError();
    puts(cudaGetErrorName(error ? error : cudaDeviceSynchronize()));
}
"""
# Each target, with the GPUs among those below that NVIDIA's guide says it runs on.
GPUS = ("T4", "A100", "L4", "H100", "B200", "B300", "RTX 5090")
TARGETS = {
    "sm_80": {"A100", "L4"},
    "sm_89": {"L4"},
    "sm_90": {"H100"},
    "sm_90a": {"H100"},
    "sm_100a": {"B200"},
    "sm_100f": {"B200", "B300"},
    "compute_80": set(GPUS[1:]),
    "compute_90a": {"H100"},
    "compute_100": set(GPUS[4:]),
}


def read(path):
    return gpu_code.read(View(Folder("/"), {}, Python("", (), "", ())), str(path))


def verdict(root, asked):
    image = root.overview()
    needed = fit_facts.needs_of(image, "amd64", root.answer(needs.request({}, "", KNOWN)))
    return verdict_of(judge(image.stack, needed, asked, KNOWN))


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """A root for each target, with one kernel in /app/run."""
    nvcc, roots = shutil.which("nvcc") or toolkit() / "bin/nvcc", {}
    for target in TARGETS:
        roots[target] = root = Root(tmp_path_factory.mktemp(target), {"/app/run.cu": PROGRAM})
        code = f"arch=compute_{target.partition('_')[2]},code={target}"
        run(nvcc, "-gencode", code, "run.cu", "-o", "run", cwd=root.folder / "app")
    return roots


def test_one_kernel_for_each_target_fits_the_gpus_that_nvidia_says(programs):
    for target, root in programs.items():
        found = {gpu: verdict(root, host.describe(KNOWN, gpu, "615", None, None)) for gpu in GPUS}
        assert found == {gpu: "fits" if gpu in TARGETS[target] else "will-not-run" for gpu in GPUS}, target
        assert run(root.folder / "app/run").startswith("cuda")


@pytest.mark.parametrize("name", ["libtorch_cuda.so", "libtorch_cuda_linalg.so"])
def test_the_reader_counts_what_cuobjdump_lists_in_torch(name):
    path = downloads.installed("torch-alone", "--no-deps", "torch==2.14.1") / "torch/lib" / name
    listed = run(toolkit() / "bin/cuobjdump", "--list-elf", "--list-ptx", path)
    found = re.findall(r"sm_(\d+[af]?)\.(cubin|ptx)$", listed, re.MULTILINE)
    expected = Counter(("sm_" if kind == "cubin" else "compute_") + number for number, kind in found)
    code = read(path)
    # The list names a cubin for sm_103f as sm_103. The full dump has the suffix, and takes 6 GB of memory.
    assert {each.target.removesuffix("f"): each.modules for each in code.code} == expected
    assert (code.modules, code.unread) == (expected["sm_90"], 0)


def test_vllms_kernels_that_are_chosen_at_run_time_stop_nothing(tmp_path):
    site = downloads.installed("vllm-alone", "--no-deps", "vllm==0.35.0")
    root = Root(tmp_path, {})
    shutil.copytree(site, root.folder / root.view.python.path[1][1:], ignore=shutil.ignore_patterns("*.json", "*.h*"))
    found = {gpu: verdict(root, host.describe(KNOWN, gpu, "580", None, None)) for gpu in (*GPUS, "V100")}
    assert found == dict.fromkeys(GPUS, "fits") | {"V100": "will-not-run"}


def test_debians_rccl_has_the_targets_that_its_bytes_name(project, debian):
    image = make(project.folder, base=debian, steps=[{"apt": ["librccl1"]}])
    path = inside(image, "sh", "-c", "readlink -f /usr/lib/*/librccl.so.1").strip()
    named = set(inside(image, "grep", "-aoE", "hipv4-amdgcn-amd-amdhsa--[a-z0-9:+-]+", path).split())
    run("sh", "-c", 'docker run --rm --network none "$0" cat "$1" > rccl.so', image, path)
    assert {each.target for each in read(Path("rccl.so").absolute()).code} == {
        each.partition("--")[2] for each in named
    }
    assert api.fit(image, gpu="MI250X").verdict == "fits"
    [reason] = api.fit(image, gpu="MI300X").reasons
    assert (reason.verdict, reason.subject, reason.package.split()[0]) == ("will-not-run", path, "librccl1")
