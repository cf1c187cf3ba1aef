"""Which files `prune` leaves out, and what `fit`, the rules and `size` then say."""

from pathlib import Path

import pytest
from support.images import unique
from support.layers import FOLDER, Made, opened
from support.packaged import SITE, installed

from imgkit import api
from imgkit.image.resolve import open_image
from imgkit.size import prune
from imgkit.size.packages import Ownership
from imgkit.size.waste import CACHE

pytestmark = pytest.mark.usefixtures("project")
ROCBLAS = "/opt/rocm/lib/rocblas/library"
# Each file, with the GPUs among these that need it.
GPUS = ("gfx90a", "gfx942", "gfx1100", "gfx1201", "sm_90", "sm_100", "sm_103")
FILES = {
    f"{ROCBLAS}/TensileLibrary_lazy_gfx942.dat": "gfx942",
    f"{ROCBLAS}/Kernels.so-000-gfx90a-xnack+.hsaco": "gfx90a",
    f"{ROCBLAS}/TensileLibrary_Type_SS_fallback_gfx1100.hsaco": "gfx1100",
    f"{ROCBLAS}/TensileLibrary_Type_SS_fallback.dat": " ".join(GPUS),
    f"{ROCBLAS}/Kernels.so-000-gfx11-generic.hsaco": "gfx1100",
    "/opt/rocm/lib/hipblaslt/library/extop_gfx1201.co": "gfx1201",
    "/opt/rocm/share/miopen/db/gfx90a68.kdb": "gfx90a",
    "/opt/rocm/share/miopen/db/gfx942130.HIP.fdb.txt": "gfx942",
    "/torch/lib/aotriton.images/amd-gfx120x/flash/attn_fwd/a.aks2": "gfx1201",
    "/torch/lib/aotriton.images/amd-gfx11xx/flash/attn_fwd/a.aks2": "gfx1100",
    "/torch/.kpack/blas_lib_gfx9-4-generic.kpack": "gfx942",
    "/opt/rocm/lib/librocblas_gfx942.so": " ".join(GPUS),
    "/flashinfer_cubin/cubins/fmhaSm100fKernel_QkvBf16.cubin": "sm_100 sm_103",
    "/flashinfer_cubin/cubins/sm100a/gemm_sm103a.cubin": "sm_100 sm_103",
    "/flashinfer_cubin/cubins/gemm_sm90a.cubin": "sm_90",
    "/flashinfer_cubin/cubins/gemm.cubin": " ".join(GPUS),
}


@pytest.mark.parametrize("gpu", GPUS)
def test_only_files_that_the_gpu_cannot_use_are_left_out(gpu):
    tree = opened(dict.fromkeys(FILES, "code")).tree()
    assert set(prune.kernels(tree, [gpu], {})) == {path for path, gpus in FILES.items() if gpu not in gpus.split()}


def test_what_an_override_or_a_link_leads_to_stays():
    files = {f"{ROCBLAS}/a_{gpu}.dat": "code" for gpu in ("gfx1030", "gfx1100", "gfx942")}
    tree = opened(files | {f"{ROCBLAS}/a_gfx1031.dat": Path("a_gfx1100.dat")}).tree()
    assert set(prune.kernels(tree, ["gfx1031"], {"HSA_OVERRIDE_GFX_VERSION": "10.3.0"})) == {f"{ROCBLAS}/a_gfx942.dat"}


def test_a_cache_is_left_out_unless_an_environment_links_into_it():
    caches = {"/root/.cache/pip/http/a": "a", "/root/.cache/uv/archive/b.py": "b", "/var/lib/apt/lists/c": "c"}
    kept = {"/var/lib/apt/lists/partial": FOLDER, f"{SITE}/b.py": Path("/root/.cache/uv/archive/b.py")}
    tree = opened(caches | kept | installed("conda_x", files={"conda_x/pkgs/d.py": b"d"})).tree()
    left_out = {"/root/.cache/pip/http", "/root/.cache/pip/http/a", "/var/lib/apt/lists/c"}
    assert prune.caches(tree, Ownership(tree, CACHE)) == left_out


def test_fit_refuses_the_dropped_gpus_and_no_rule_takes_their_files_for_damage(shared_registry, docker_config):
    kernels = {f"kernels/{gpu}.hsaco": b"code" * 1000 for gpu in ("gfx90a", "gfx1100")}
    package = installed("kernels", files=kernels | {"kernels/__init__.py": b"open('gfx90a.hsaco')"})
    system = {"/usr/bin/python3": ("#!/bin/sh", 0o755), "/usr/lib/python3.13/os.py": ""}
    system |= {f"{ROCBLAS}/a_{gpu}.dat": "code" for gpu in ("gfx90a", "gfx942")}
    env = [f"PYTHONPATH={SITE}"]
    source = Made(system, package, Env=env).write(Path("whole"))
    done = api.repack(source, f"{shared_registry.host}/{unique()}", gpus=["MI300X"])
    assert done.pruned == api.size(source, gpus=["MI300X"]).prunable == 8004
    assert open_image(done.image).tree().names(ROCBLAS) == ["a_gfx942.dat"]

    def verdicts(image):
        return [api.fit(image, gpu=gpu).hosts[0].verdict for gpu in ("MI300X", "MI250")]

    assert (verdicts(source), verdicts(done.image)) == (["fits", "fits"], ["fits", "will-not-run"])
    assert "pruned for gfx942" in api.fit(done.image, gpu="gfx1100").hosts[0].reasons[0].evidence

    def damage(image):
        found = api.inspect(image)
        return [each.subject for each in (*found.faults, *found.notes) if each.kind == "missing-file"]

    by_hand = {path: data for path, data in package.items() if not path.endswith(".hsaco")}
    assert (damage(done.image), damage(Made(system, by_hand, Env=env).write(Path("slim")))) == ([], ["kernels 1.0"])
