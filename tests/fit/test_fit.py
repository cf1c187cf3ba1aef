"""`fit` on folders. Each case names its verdict, and words of the reasons or of the notes."""

import json
import os

import pytest
from support import pods
from support.faults import HOST, module
from support.gpu_code import bundle, fatbin, with_section
from support.roots import SITE, compiled, deb, ld_conf, link, torch, wheel

from imgkit import api
from imgkit.config.decoding import InvalidError
from imgkit.dockerfile.input_hash import input_hash
from imgkit.facts import needs
from imgkit.facts.needs import Needs
from imgkit.fit import host
from imgkit.fit.reason import verdict_of
from imgkit.fit.verdict import judge, summary
from imgkit.util import serialization
from imgkit.vendors import builtin
from imgkit.verify import fit_facts
from imgkit.verify.fingerprint import checks_hash

KNOWN = builtin()
FITS, NO, UNKNOWN = "fits", "will-not-run", "unknown"
USUAL = ("sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120")


class Read:
    def __init__(self, root, arch="amd64", **keys):
        image = root.overview(**keys)
        found = fit_facts.needs_of(image, arch, root.answer(needs.request(root.env, keys.get("user", ""), KNOWN)))
        # As a report stores it.
        self.stack, self.needs = image.stack, serialization.restore(Needs, json.loads(serialization.dumps(found)))
        assert self.needs == found

    def on(self, gpu=None, driver=None, uid=None, arch=None):
        return judge(self.stack, self.needs, host.describe(KNOWN, gpu, driver, uid, arch), KNOWN)

    def says(self, verdict, words="", **asked):
        reasons = self.on(**asked)
        told = " ".join(f"{each.kind} {each.title} {each.evidence}. {each.cure}" for each in reasons)
        assert verdict_of(reasons) == verdict, told
        assert words in told


@pytest.fixture
def read(root):
    return lambda contents, **keys: Read(root(contents), **keys)


def cuda(data, runtime=13, needs=()):
    return module(with_section(".nv_fatbin", data), (f"libcudart.so.{runtime}", *needs) if runtime else ())


def hip(*targets):
    return compiled(with_section(".hip_fatbin", bundle(*targets)))


def cudart(major):
    name = f"libcudart.so.{major}"
    return wheel(
        f"nvidia-cuda-runtime-cu{major}", f"{major}.0", {f"nvidia/cuda_runtime/lib/{name}": compiled("", name)}
    )


def cuda_torch(major=13, targets=USUAL, more=b""):
    files = {"torch/lib/libtorch_cuda.so": cuda(fatbin(*targets) * 20 + more, major)}
    return torch("2.14.1", files=files, cuda=f"{major}.0") | cudart(major)


def test_torch_with_the_oddities_of_a_sound_install_fits(read):
    files = {
        "torch/lib/libtorch_cuda.so": cuda(fatbin(*USUAL) * 20 + fatbin(*USUAL, "sm_89", "sm_110")),
        "torch/lib/libtorch_cuda_linalg.so": cuda(fatbin(*USUAL[1:])),
    }
    vendors = {"nvidia/cu13/lib/libcufft.so.12": cuda(fatbin("sm_75", "compute_120", isa="9.3"))}
    image = read(torch("2.14.1", files=files, cuda="13.0") | cudart(13) | wheel("nvidia-cufft", "12.0", vendors))
    assert image.on(gpu="H100", driver="580") == image.on(gpu="L40S", driver="580.65.06") == []
    image.says(FITS, "libtorch_cuda_linalg.so (torch 2.14.1) has code for sm_80", gpu="T4", driver="580")
    image.says(NO, "CUDA 13, which needs driver 580 or later. Upgrade the host's driver, or use a", driver="535")
    image.says(NO, "libtorch_cuda.so (torch 2.14.1) has code for sm_75", gpu="V100")
    image.says(NO, "runs on sm_110 in only 1 of its 21", gpu="sm_110")
    image.says(NO, "wrong-vendor", gpu="MI300X")
    found = summary(image.stack, image.needs, KNOWN)
    assert (found.platform, found.driver, found.gpus["sm_90"]) == ("cuda", "580", ("H100", "H200", "H800", "H20"))
    assert " ".join(found.gpus) == "sm_75 sm_80 sm_86 sm_89 sm_90 sm_100 sm_103 sm_120"


def test_an_extension_without_the_gpu_is_named_with_its_package_and_its_cure(read):
    files = ({"fused/k.so": cuda(fatbin("sm_80", *each), needs=["libc10.so"])} for each in ((), ["sm_90"]))
    broken, sound = (wheel("fused", "1.0", each) for each in files)
    [reason] = read(cuda_torch() | broken).on(gpu="H100")
    assert (reason.verdict, reason.subject, reason.package) == (NO, f"{SITE}/fused/k.so", "fused 1.0")
    assert "9.0 in TORCH_CUDA_ARCH_LIST" in reason.cure
    assert read(cuda_torch() | sound).on(gpu="H100") == []


def vllm(*targets, prefix=None):
    """Shaped as the real wheel is: Marlin's kernels and FlashAttention 2 have PTX, whatever the list of GPUs."""
    ampere = fatbin("sm_80", "compute_80", isa="9.2")
    files = {
        "vllm/__init__.py": "",
        "vllm/_C_stable_libtorch.abi3.so": cuda(fatbin(*targets) * 5 + ampere * 2),
        "vllm/_flashmla_C.abi3.so": cuda(fatbin("sm_90a", "sm_100f") * 9),
        "vllm/vllm_flash_attn/_vllm_fa2_C.abi3.so": cuda(ampere * 8),
    }
    return {f"{prefix}/{path}": data for path, data in files.items()} if prefix else wheel("vllm", "0.35.0", files)


@pytest.mark.parametrize("prefix", [None, "/workspace"], ids=["wheel", "editable"])
def test_kernels_that_a_package_chooses_at_run_time_are_notes(read, prefix):
    image = read(cuda_torch() | vllm(*USUAL, prefix=prefix))
    image.says(FITS, "_flashmla_C.abi3.so", gpu="T4", driver="580")
    image.says(FITS, "compiling that takes driver 595 or later", gpu="H100", driver="580")
    image.says(NO, "_C_stable_libtorch", gpu="V100")


def test_a_side_librarys_code_does_not_make_up_for_the_packages_core(read):
    image = read(cuda_torch() | vllm("sm_80"))
    image.says(FITS, gpu="A100")
    image.says(UNKNOWN, "runs on H100 (sm_90) in only 2 of its 7 compiled files", gpu="H100")
    image.says(NO, "_C_stable_libtorch", gpu="T4")


def test_a_back_end_counts_unless_a_server_chooses_among_them(read):
    attention = cuda_torch() | wheel("flash-attn", "2.8.3", {"flash_attn_2_cuda.so": cuda(fatbin("sm_80", "sm_90"))})
    read(attention).says(NO, "flash-attn 2.8.3", gpu="T4")
    read(attention | vllm(*USUAL)).says(FITS, "Only the features that need this package", gpu="T4")


@pytest.mark.parametrize(
    ("files", "verdict"),
    [
        ({"k/a.so": fatbin("sm_80") * 30 + fatbin("sm_90a")}, FITS),
        ({"k/a.so": fatbin("sm_75", "sm_80") * 30 + fatbin("sm_90a")}, NO),
        ({"k/a.so": fatbin("sm_80"), "k/b.so": fatbin("sm_90")}, FITS),
        ({"k/a.so": fatbin("sm_80"), "k/b.so": fatbin("compute_80")}, NO),
        ({"k/a_sm89.so": fatbin("sm_89"), "k/b.so": fatbin("compute_80")}, FITS),
        ({"k/a_sm80.so": fatbin("sm_80"), "k/a_sm89.so": fatbin("sm_89")}, NO),
        ({"k/_C.so": fatbin("sm_80"), "k/b.so": fatbin("sm_90")}, NO),
        ({"k/a.so": fatbin("sm_80") + fatbin("sm_90")[:-9]}, UNKNOWN),
        ({"k/a.so": fatbin("sm_90")[:-9]}, UNKNOWN),
    ],
)
def test_what_a_package_is_taken_to_choose_among(read, files, verdict):
    read(cuda_torch() | wheel("k", "1", {path: cuda(data) for path, data in files.items()})).says(verdict, gpu="H100")


@pytest.mark.parametrize(
    ("isa", "driver", "verdict"),
    [("8.7", "565.57", NO), ("8.7", "570", FITS), ("8.5", "555", FITS), ("9.9", "615", NO), ("9.9", "700", UNKNOWN)],
)
def test_ptx_needs_a_driver_that_knows_its_version_unless_a_cubin_serves(read, isa, driver, verdict):
    image = read({"/opt/libk.so": cuda(fatbin("sm_80", "compute_80", isa=isa), 12)})
    image.says(verdict, f"PTX {isa}", gpu="H100", driver=driver)
    assert image.on(gpu="A100", driver=driver) == []


def test_the_runtime_is_that_of_what_is_used_and_not_the_newest_in_the_image(read):
    builds = {f"b/libb_cuda{major}.so": cuda(fatbin(*USUAL), major) for major in (11, 12, 13)}
    binding = wheel("binding", "1", {"binding/a.so": module("", ("libcudart.so.13",))})
    image = read(cuda_torch(12) | cudart(13) | wheel("b", "1", builds) | binding)
    image.says(FITS, "binding/a.so", gpu="H100", driver="575.57")
    image.says(NO, "needs driver 525", driver="470")
    read(cuda_torch(12) | wheel("b", "1", {"b/a.so": cuda(fatbin(*USUAL), 13)})).says(NO, "b/a.so", driver="575.57")
    read(binding).says(NO, "binding/a.so", driver="575.57")


def test_a_bare_runtime_is_judged_by_its_version(read):
    image = read(
        deb("cuda-cudart-13-0", "13.0.96", {"/usr/local/cuda/lib64/libcudart.so.13": compiled("", "libcudart.so.13")})
    )
    image.says(FITS, gpu="T4", driver="580")
    image.says(NO, "(cuda-cudart-13-0 13.0.96) is part of CUDA 13, whose libraries run on no GPU before", gpu="V100")
    image.says(NO, "driver-too-old", driver="575")
    read(cudart(12)).says(FITS, gpu="V100", driver="535")


def test_a_program_with_a_static_runtime_is_judged_by_its_ptx_or_not_at_all(read):
    told = read({"/app/server": (cuda(fatbin("sm_90", "compute_90", isa="9.0"), 0), 0o755)})
    told.says(NO, "/app/server is built for CUDA 13", gpu="H100", driver="575")
    told.says(NO, "/app/server has code for", gpu="A100")
    untold = read({"/app/server": (cuda(fatbin("sm_90"), 0), 0o755)})
    untold.says(UNKNOWN, "does not say which CUDA", gpu="H100", driver="575")
    untold.says(FITS, gpu="H100", driver="580")


def test_what_cannot_be_read_is_unknown_and_a_cpu_torch_is_no_fit(read):
    for asked in ({"gpu": "H100"}, {"gpu": "gfx942"}, {"driver": "580"}):
        read({"/etc/os-release": ""}).says(UNKNOWN, "no GPU code", **asked)
    read(torch("2.9.0", cuda="12.8")).says(UNKNOWN, "has no GPU code where", gpu="H100")
    read(torch("2.9.0", cuda="12.8")).says(FITS, driver="575.57")
    read(torch("2.9.0+cpu")).says(NO, "is built for cpu", gpu="H100")
    read(torch("2.9.0+cpu") | {"/app/libggml-cuda.so": cuda(fatbin("sm_90"))}).says(FITS, "for cpu", gpu="H100")
    read(torch("2.1.0+corex.3", cuda="10.2")).says(NO, "is built for iluvatar", gpu="H100")


def test_amds_own_libraries_and_rocblas_kernels_are_read(read):
    rccl = deb("librccl1", "5.4.3", {f"{HOST}/librccl.so.1": hip("gfx90a:xnack-", "gfx1030")})
    read(rccl).says(FITS, gpu="MI250X")
    read(rccl).says(NO, "(librccl1 5.4.3) has code for gfx90a:xnack-, gfx1030, and none", gpu="MI300X")
    read(rccl).says(NO, "is for rocm, and nothing in the image is for H100", gpu="H100")
    read(rccl).says(UNKNOWN, "which drivers of rocm", gpu="MI250X", driver="6.10.5")
    built = torch("2.9.0", files={"torch/lib/libtorch_hip.so": hip("gfx90a", "gfx11-generic")}, hip="7.0")
    kernels = {f"/opt/rocm/lib/rocblas/library/TensileLibrary_lazy_{each}.dat": "" for each in ("gfx90a", "gfx1100")}
    image = read(built | kernels | {"/opt/rocm/lib/librocrand.so.1": hip("gfx90a", "gfx1101")})
    image.says(FITS, "librocrand", gpu="RX 7900 XTX")
    image.says(NO, "/opt/rocm/lib/rocblas/library", gpu="RX 7800 XT")


def test_a_rocm_that_torch_does_not_load_is_left_out(read):
    first = compiled("", "", ("librocblas.so",), ("-Wl,-rpath,$ORIGIN",))
    files = {
        "libtorch_global_deps.so": first,
        "libtorch_hip.so": hip("gfx90a", "gfx942"),
        "librocblas.so": hip("gfx90a"),
    }
    image = torch("2.9.0", files={f"torch/lib/{name}": data for name, data in files.items()}, hip="7.0")
    read(image | {"/opt/rocm/lib/librocblas.so.5": hip("gfx942")}).says(NO, "torch/lib/librocblas.so", gpu="MI300X")


def test_an_override_of_the_amd_gpu_works_within_a_generation_only(read):
    code = {"/app/libk.so": hip("gfx1030", "gfx942")}
    read(code).says(NO, gpu="RX 6600")
    image = read(code | {"$HSA_OVERRIDE_GFX_VERSION": "10.3.0"})
    image.says(FITS, "is given the code for gfx1030", gpu="RX 6600")
    image.says(NO, "of another generation", gpu="MI300X")


LEGACY = "refused in the legacy mode alone"


def requires(version, *branches):
    hosts = (f"brand={brand},driver>={each},driver<{each + 1}" for each in branches for brand in ("tesla", "nvidia"))
    return {"$NVIDIA_REQUIRE_CUDA": " ".join([f"cuda>={version}", *hosts])}


@pytest.mark.parametrize(
    ("env", "gpu", "driver", "verdict"),
    [
        (requires("12.8", 535), "H100", "570", FITS),
        (requires("12.8", 535), "H100", "535.183.01", FITS),
        (requires("12.8", 535), "H100", "550", LEGACY),
        (requires("12.8", 535), "RTX 4090", "535", LEGACY),
        (requires("12.8", 535), "sm_90", "535", FITS),
        (requires("12.8", 535), "sm_89", "535", UNKNOWN),
        (requires("12.8", 535), None, "535", UNKNOWN),
        (requires("12.8", 535), "H100", None, FITS),
        (requires("12.8") | {"$NVIDIA_DISABLE_REQUIRE": "true"}, "H100", "550", FITS),
        (requires("12.8") | {"$NVIDIA_DISABLE_REQUIRE": "yes"}, "H100", "550", LEGACY),
        (requires("14.0"), "H100", "615", LEGACY),
        (requires("14.0"), "H100", "700", UNKNOWN),
        ({"$CUDA_VERSION": "12.8.1"}, "H100", "550", LEGACY),
        ({"$CUDA_VERSION": "12.8.1"} | requires("12.0"), "H100", "550", FITS),
        ({"$NVIDIA_REQUIRE_ARCH": "arch>=8.0"} | requires("12.0"), "T4", None, LEGACY),
        ({"$NVIDIA_REQUIRE_ARCH": "arch>=8.0"}, "B200", None, FITS),
        ({"$NVIDIA_REQUIRE_DRIVER": "driver>=550.90"}, "H100", "550", UNKNOWN),
        ({"$NVIDIA_REQUIRE_DRIVER": "driver>=550.90"}, "H100", "550.127.05", FITS),
        ({"$NVIDIA_REQUIRE_BRAND": "Brand!=GeForce"}, "RTX 3090", None, LEGACY),
        ({"$NVIDIA_REQUIRE_JETPACK": "csv-mounts=all"}, "H100", "550", FITS),
        ({"$NVIDIA_REQUIRE_CUDA": "cuda >= 12"}, "H100", "550", LEGACY),
        ({"$NVIDIA_REQUIRE_CUDA": "cuda>=12 nonsense"}, "H100", "550", FITS),
    ],
)
def test_nvidias_requirements_are_read_as_its_runtime_reads_them(read, env, gpu, driver, verdict):
    words = {FITS: "", UNKNOWN: "depends on the GPU's brand", LEGACY: "refuses the image in its legacy mode"}[verdict]
    read(cudart(12) | env).says(FITS if verdict == FITS else UNKNOWN, words, gpu=gpu, driver=driver)


COMPAT = {
    "/usr/local/cuda/compat/libcuda.so.580.65.06": compiled("", "libcuda.so.1"),
    "/usr/local/cuda/compat/libcuda.so.1": link("libcuda.so.580.65.06"),
}
FORCED = ld_conf("/usr/local/cuda/compat", name="00-compat")


@pytest.mark.parametrize(
    ("more", "gpu", "driver", "verdict", "words"),
    [
        (requires("13.0", 535), "H100", "535.183.01", FITS, "lifts driver 535.183.01 to 580.65.06"),
        (requires("13.0", 535), "H100", "545", NO, "driver-too-old"),
        (requires("13.0", 535), "RTX 4090", "535", NO, "driver-too-old"),
        (requires("13.0", 535), "RTX 4090", "590", FITS, ""),
        ({}, "H100", "535", UNKNOWN, "for forward compatibility"),
        (FORCED, "H100", "590.48", NO, "00-compat.conf, and is 580.65.06: on any newer one it gives error 803"),
        (FORCED, "H100", "580.95.05", NO, "error 803"),
        (FORCED, "H100", "580", UNKNOWN, "error 803"),
        (FORCED, "H100", "580.65.06", FITS, ""),
        (FORCED, "H100", None, FITS, "error 803"),
        (FORCED, "RTX 4090", "575", NO, "error 804"),
        (FORCED | requires("13.0", 535), "H100", "535", FITS, "lifts"),
    ],
)
def test_a_compat_driver_helps_an_older_host_and_harms_a_newer(read, more, gpu, driver, verdict, words):
    read(cuda_torch() | COMPAT | more).says(verdict, words, gpu=gpu, driver=driver)


def test_ngcs_images_turn_their_compat_driver_on_at_the_start(read):
    real = {path.replace("compat/", "compat/lib.real/"): each for path, each in COMPAT.items()}
    image = read(cuda_torch() | real | {"$NVIDIA_REQUIRE_CUDA": "cuda>=9.0"})
    image.says(FITS, "lifts driver 535", gpu="H100", driver="535")
    image.says(FITS, "lifts driver 570", gpu="NVIDIA-RTX-PRO-6000-Blackwell-Server-Edition", driver="570")
    image.says(UNKNOWN, "forward compatibility", gpu="RTX PRO 6000", driver="570")
    image.says(UNKNOWN, "forward compatibility", gpu="H100", driver="545")
    image.says(NO, "driver-too-old", gpu="RTX 4090", driver="535")
    image.stack.config["entrypoint"] = '["python3", "serve.py"]'
    image.says(UNKNOWN, "forward compatibility", gpu="H100", driver="535")


def test_code_that_is_packed_with_zstd_needs_driver_550(read):
    packed, plain = (read({"/app/libggml.so": cuda(fatbin("sm_70", zstd=each), 12)}) for each in (True, False))
    packed.says(NO, "is packed with zstd, which needs driver 550", gpu="V100", driver="535")
    packed.says(FITS, gpu="V100", driver="550")
    plain.says(FITS, gpu="V100", driver="535")
    assert [summary(each.stack, each.needs, KNOWN).driver for each in (packed, plain)] == ["550", "525"]
    only_ptx = read({"/app/libk.so": cuda(fatbin("sm_70") * 3 + fatbin("compute_70", isa="8.0", zstd=True), 12)})
    only_ptx.says(FITS, gpu="V100", driver="535")


def test_cudnn_drops_gpus_before_the_toolkit_does(read):
    def cudnn(version):
        return wheel("nvidia-cudnn-cu12", version, {"nvidia/cudnn/lib/libcudnn.so.9": compiled("", "libcudnn.so.9")})

    old_torch, system = (
        cuda_torch(12, ("sm_60", "sm_75")),
        {"/usr/lib/libcudnn.so.9.14.0": compiled("", "libcudnn.so.9")},
    )
    read(old_torch | cudnn("9.14.0.64")).says(NO, "is cuDNN 9.14, which runs on no GPU before sm_75", gpu="GTX 1080")
    read(old_torch | cudnn("9.14.0.64")).says(FITS, gpu="T4")
    read(old_torch | cudnn("9.10.2.21") | system).says(FITS, gpu="GTX 1080")
    read(old_torch | system).says(NO, "Install a cuDNN before 9.11", gpu="GTX 1080")
    read({"/app/libk.so": cuda(fatbin("sm_60"), 12)} | system).says(FITS, "is seen to use it", gpu="GTX 1080")


def test_a_package_needs_the_libraries_that_it_opens_by_name(read):
    cupy = wheel("cupy-cuda12x", "14.0", {"cupy/cub.so": cuda(fatbin("sm_90"), 0)})
    read(cupy).says(NO, "needs NVRTC", gpu="H100")
    read(cupy | {"/usr/lib/libnvrtc.so.12.8.93": compiled("", "libnvrtc.so.12")}).says(FITS, gpu="H100")


def test_kernels_that_their_package_does_without_are_notes(read):
    files = {"torchao/_C_cutlass_90a.abi3.so": cuda(fatbin("sm_90a")), "torchao/_C_mxfp8.so": cuda(fatbin("sm_100"))}
    read(cuda_torch() | wheel("torchao", "0.18.0", files)).says(FITS, "torchao", gpu="A100")


def test_a_framework_without_its_part_for_the_gpu(read):
    jax = wheel("jax", "0.8.0")
    read(jax).says(NO, "is built for the CPU alone", gpu="H100")
    read(jax | cudart(13)).says(NO, "jax[cuda13]", gpu="H100")
    read(jax | wheel("jax-cuda13-pjrt", "0.8.0") | cudart(13)).says(FITS, gpu="H100")
    read(jax).says(FITS, uid=0)


def test_a_runtime_that_only_mpi_brings_does_not_make_it_an_image_for_a_gpu(read):
    runtime = {"/usr/lib/libamdhip64.so.5": compiled("", "libamdhip64.so.5")}
    links = module("", ("libamdhip64.so.5",))
    images = (read(runtime | more) for more in ({}, {"/usr/lib/ucx/librocm_ucx.so": links}, {"/app/libk.so": links}))
    assert [summary(each.stack, each.needs, KNOWN).platform for each in images] == ["rocm", "cpu", "rocm"]


def test_the_cure_is_one_that_can_be_followed(read):
    runtime = wheel("onnxruntime-gpu", "1.23", {"onnxruntime/libproviders.so": cuda(fatbin("sm_75"), 12)})
    [cure] = [each.cure for each in read(runtime | cudart(12)).on(gpu="B200")]
    assert cure == "Install a build for sm_100, or compile it for that. That takes CUDA 12.8 or later."
    cures = [each.cure for each in read(cuda_torch()).on(gpu="V100", driver="535")]
    assert len(cures) == 3 and all(each.endswith("Use a build for CUDA 12 that has sm_70.") for each in cures)


def test_rocm_10_names_its_targets_in_kpack_files(read):
    def rocm(*blas):
        packs = {f"torch/.kpack/torch_{each}.kpack": "k" for each in ("gfx942", "gfx950", "gfx11-generic")}
        files = {f"_rocm_sdk_libraries/.kpack/blas_lib_{each}.kpack": "k" for each in blas}
        return read(torch("2.14.0+rocm10", files=packs, hip="10.0") | wheel("rocm-sdk-libraries", "10.0", files))

    image = rocm("gfx942", "gfx1100")
    image.says(FITS, gpu="MI300X")
    image.says(FITS, gpu="RX 7900")
    image.says(NO, "blas_lib_*.kpack", gpu="MI355X")
    image.says(NO, "torch_*.kpack", gpu="MI210")


def test_amds_modes_and_generic_targets(read):
    on, off = ({"/app/libk.so": hip(f"gfx90a:xnack{each}")} for each in "+-")
    read(off).says(FITS, gpu="MI210")
    read(off).says(NO, "HSA_XNACK", gpu="gfx90a:xnack+")
    read(on).says(NO, "the GPU runs as xnack-", gpu="MI210")
    read(on | {"$HSA_XNACK": "1"}).says(FITS, gpu="MI210")
    generic = read({"/app/libk.so": hip("gfx12-5-generic", "gfx11-7-generic")})
    generic.says(FITS, gpu="MI455X")
    generic.says(FITS, gpu="gfx1170")
    generic.says(NO, gpu="gfx1100")
    read(off | {"$HSA_OVERRIDE_GFX_VERSION": "9.0.10"}).says(NO, "of another generation", gpu="MI300X")


@pytest.mark.parametrize(
    ("verdict", "values"),
    [
        (FITS, ["0", " 0", "0,1", "0,x", "00"]),
        (NO, ["", "-1", "all", "none", '"0"', "[0]", ",0", "0,0"]),
        (UNKNOWN, ["1", "1,0", "GPU-5c79"]),
    ],
)
def test_the_list_of_visible_gpus_is_read_as_the_driver_does(read, verdict, values):
    for value in values:
        read({"/app/libk.so": cuda(fatbin("sm_90"), 0), "$CUDA_VISIBLE_DEVICES": value}).says(verdict, gpu="H100")


@pytest.mark.parametrize(("count", "verdict"), [(1, NO), (2, FITS)])
def test_a_second_gpu_is_visible_if_the_pod_asks_for_two(read, tmp_path, count, verdict):
    image = read({"/app/libk.so": cuda(fatbin("sm_90"), 0), "$CUDA_VISIBLE_DEVICES": "1"})
    pod = pods.read(tmp_path, pods.job(resources={"limits": {"nvidia.com/gpu": count}}))
    on = host.describe(KNOWN, "H100", None, None, None)
    assert verdict_of(judge(image.stack, image.needs, on, KNOWN, pod)) == verdict


@pytest.mark.parametrize(
    ("variable", "ignored", "used"),
    [("CUDA_FORCE_PTX_JIT", "sm_90", "compute_80"), ("CUDA_DISABLE_PTX_JIT", "compute_80", "sm_90")],
)
def test_a_variable_makes_the_driver_ignore_one_kind_of_code(read, variable, ignored, used):
    read({"/app/libk.so": cuda(fatbin(ignored), 0), f"${variable}": "1"}).says(NO, f"{variable} sets", gpu="H100")
    read({"/app/libk.so": cuda(fatbin(ignored), 0), f"${variable}": "0"}).says(FITS, gpu="H100")
    read({"/app/libk.so": cuda(fatbin(ignored, used), 0), f"${variable}": "1"}).says(FITS, gpu="H100")


@pytest.mark.parametrize(
    ("linked", "ptx", "verdict"), [(["sm_80"], ["compute_80"], FITS), ([], ["compute_80"], FITS), (["sm_80"], [], NO)]
)
def test_relocatable_code_has_its_ptx_in_another_section(read, linked, ptx, verdict):
    parts = with_section("__nv_relfatbin", fatbin(*linked, *ptx)).replace("code[]", "parts[]")
    read({"/app/libk.so": compiled(with_section(".nv_fatbin", fatbin(*linked)) + parts)}).says(verdict, gpu="H100")


def test_a_stub_or_a_copy_of_the_driver_before_the_hosts(read):
    stub = {"/usr/local/cuda/lib64/stubs/libcuda.so.1": compiled("", "libcuda.so.1")}
    read(cuda_torch() | stub).says(FITS, gpu="H100")
    read(cuda_torch() | stub | {"$LD_LIBRARY_PATH": "/usr/local/cuda/lib64/stubs"}).says(NO, "is a stub", gpu="H100")
    real = compiled("const char pad[600000] = {1};", "libcuda.so.1")
    image = read(cuda_torch() | {"/opt/driver/libcuda.so.580.65.06": real} | ld_conf("/opt/driver"))
    image.says(FITS, driver="580.65.06")
    image.says(NO, "works only with driver 580.65.06", driver="590")


def test_the_cpu_of_the_image_and_of_its_program(read):
    read(cuda_torch()).says(NO, 'on an arm64 host it ends with "exec format error"', arch="arm64")
    read(cuda_torch()).says(NO, "cpu-architecture", gpu="GH200")
    read(cuda_torch(), arch="arm64").says(FITS, gpu="GH200")
    program = {"/app/serve": (compiled(""), 0o755)}
    read(program, command=["/app/serve"]).says(FITS)
    read(program, command=["/app/serve"], arch="arm64").says(NO, "/app/serve is for amd64 in an image for arm64")


PASSWD = {"/etc/passwd": "root:x:0:0::/root:\napp:x:1000:1000::/home/app:\n", "/etc/group": "video:x:44:app\n"}


def laid_out(root, contents, modes=(), **keys):
    """`modes` has folders, each with a mode, an owner and a group."""
    made = root(PASSWD | contents)
    for path, (mode, *owner) in {"/": (0o755, 0, 0), "/tmp": (0o1777, 0, 0), **dict(modes)}.items():
        (folder := made.folder / path[1:]).mkdir(parents=True, exist_ok=True)
        folder.chmod(mode)
        os.chown(folder, *owner)
    return Read(made, **keys)


as_root = pytest.mark.skipif(os.getuid() != 0, reason="only root can give a folder away")


@as_root
def test_facts_read_for_the_images_user_tell_whether_any_other_can_start_it(root):
    program = {"/srv/bin/serve": (compiled(""), 0o755)}
    image = laid_out(root, program, {"/srv": (0o750, 0, 44)}, command=["/srv/bin/serve"])
    image.says(FITS)
    image.says(FITS, uid=1000)
    image.says(NO, "user 2000 may not enter /srv, which has the mode 0750", uid=2000)
    image = laid_out(root, program, {"/srv": (0o700, 0, 0)}, command=["/srv/bin/serve"], user="app")
    image.says(NO, "user 1000 may not enter /srv")
    image.says(FITS, uid=0)
    linked = laid_out(
        root, program | {"/own/serve": link("/srv/bin/serve")}, {"/own": (0o700, 0, 0)}, command=["/own/serve"]
    )
    linked.says(NO, "may not enter /own", uid=2000)
    laid_out(root, {}, command=["/absent"]).says(NO, "is not a file of the image", uid=2000)
    gosu = laid_out(
        root, program | {"/bin/gosu": (compiled(""), 0o755)}, command=["/bin/gosu", "app", "/srv/bin/serve"]
    )
    gosu.says(FITS)
    gosu.says(NO, "works only for root", uid=1000)


@as_root
@pytest.mark.parametrize(
    ("more", "uid", "verdict", "words"),
    [
        ({}, 2000, NO, "/.cache/vllm (vllm 0.35.0) cannot be written as a cache: user 2000 may not write in /,"),
        ({}, 1000, FITS, ""),
        ({}, None, FITS, ""),
        ({"$HOME": "/tmp"}, 2000, FITS, "no-passwd-entry"),
        ({"$HOME": "/home/app"}, 2000, NO, "may not enter /home/app"),
        ({"$XDG_CACHE_HOME": "/tmp/cache"}, 2000, FITS, "no-home"),
        ({"$VLLM_CACHE_ROOT": "/etc/cache"}, 1000, NO, "Set VLLM_CACHE_ROOT"),
        ({"$VLLM_CACHE_ROOT": "/data/cache"}, 1000, FITS, "A mount may"),
    ],
)
def test_a_server_needs_a_cache_that_its_user_may_write(root, more, uid, verdict, words):
    image = laid_out(root, wheel("vllm", "0.35.0") | more, {"/home/app": (0o700, 1000, 1000)})
    image.says(verdict, words, uid=uid)


@as_root
def test_a_cache_is_a_note_without_a_server_or_where_the_start_may_see_to_it(root):
    laid_out(root, wheel("triton", "3.5.0")).says(FITS, "Set TRITON_CACHE_DIR", uid=2000)
    script = {"/bin/sh": (compiled(""), 0o755), "/start": ('#!/bin/sh\nexport HOME=/tmp\nexec "$@"\n', 0o755)}
    laid_out(root, wheel("vllm", "0.35.0") | script, command=["/start"]).says(FITS, "start script may", uid=2000)


@as_root
def test_a_user_without_a_name_stops_only_what_asks_for_it(root):
    old, vision = torch("2.9.0+cpu"), wheel("torchvision", "0.24.0")
    laid_out(root, old | vision).says(NO, "getpwuid(): uid not found", uid=2000)
    laid_out(root, old | vision, user="2000").says(NO, "getpwuid")
    laid_out(root, old | vision).says(FITS, uid=1000)
    laid_out(root, old | vision | {"$USER": "app"}).says(FITS, uid=2000)
    laid_out(root, old).says(FITS, "getpwuid", uid=2000)
    laid_out(root, torch("2.14.1+cpu") | vision).says(FITS, "no-passwd-entry", uid=2000)


@as_root
def test_packages_that_another_user_cannot_reach(root, monkeypatch):
    laid_out(root, wheel("six", "1"), {"/opt/venv": (0o700, 0, 0)}).says(NO, "may not enter /opt/venv", uid=1000)
    site = "/root/.local/lib/python3.12/site-packages"
    monkeypatch.setattr("support.roots.PYTHON", root({}).view.python._replace(path=(site,)))
    image = laid_out(root, wheel("six", "1", site=site))
    image.says(FITS, uid=0)
    image.says(NO, "only where the home is /root", uid=1000)


@pytest.mark.parametrize(
    ("text", "target"),
    [
        *[(each, "sm_90") for each in ("H100", "h100", "NVIDIA H100 80GB HBM3", "sm_90", "sm90", "sm_90a", "9.0")],
        ("NVIDIA-A100-SXM4-80GB", "sm_80"),
        ("nvidia-tesla-t4", "sm_75"),
        ("A10", "sm_86"),
        ("rtx4090", "sm_89"),
        ("NVIDIA RTX 6000 Ada Generation", "sm_89"),
        ("NVIDIA RTX PRO 6000 Blackwell Server Edition", "sm_120"),
        ("12.0", "sm_120"),
        ("AMD Instinct MI300X", "gfx942"),
        ("gfx90a:xnack-", "gfx90a"),
        *[(f"NVIDIA {each}", "sm_89") for each in ("GeForce RTX 4090D", "RTX 4000 SFF Ada Generation", "RTX 4500 Ada")],
        ("NVIDIA RTX PRO 2000 Blackwell", "sm_120"),
        ("AMD Instinct MI455X", "gfx1250"),
        ("AMD_Instinct_MI325_OAM", "gfx942"),
    ],
)
def test_a_gpu_is_known_by_the_names_that_clusters_give_it(text, target):
    assert host.find(text, KNOWN).target == target


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ({"gpu": "H1000"}, "Did you mean 'H100'"),
        ({"gpu": ""}, "goes by its target"),
        ({"gpu": "RTX 6000"}, "no GPU is named"),
        ({"driver": "latest"}, "like 580.65.06"),
        ({"driver": "12.8"}, "The first driver with toolkit 12.8 is 570"),
        ({"uid": -1}, "not the number of a user"),
    ],
)
def test_a_host_that_cannot_be_is_refused(asked, words):
    with pytest.raises(InvalidError) as caught:
        host.describe(KNOWN, **{"gpu": None, "driver": None, "uid": None, "arch": None, **asked})
    assert words in f"{caught.value} {caught.value.advice}"


def test_a_host_is_read_from_what_its_kernel_says():
    nvidia = "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  570.86.15  Release Build\n"
    said = nvidia + "Model: \t\t NVIDIA H100 80GB HBM3\n" * 2 + "gfx_target_version 0\ngfx_target_version 90010\n"
    assert str(host.surveyed(host.Host(), said, KNOWN)) == "gfx90a, H100 (sm_90), driver 570.86.15"
    given = host.describe(KNOWN, "T4", "580", None, None)
    assert str(host.surveyed(given, said, KNOWN)) == "T4 (sm_75), driver 580"
    assert host.surveyed(host.Host(), "cat: /sys/class/kfd/1/properties: Operation not permitted", KNOWN).unlisted


def test_runs_on_is_part_of_the_checks_and_not_of_the_image(project):
    plain, one, other = (
        project.load(base="debian", **keys)
        for keys in ({}, {"runs_on": [{"gpu": "H100", "driver": "580.60"}]}, {"runs_on": [{"gpu": "H100", "uid": 0}]})
    )
    assert one.settings.runs_on[0].driver == "580.60"
    assert len({checks_hash(each) for each in (plain, one, other)}) == 3
    assert input_hash(plain) == input_hash(one)
    assert api.show(one)["runs_on"] == [{"gpu": "H100", "driver": "580.60"}]


@pytest.mark.parametrize(
    ("entry", "words"),
    [("{gpu: H1000}", "Did you mean 'H100'"), ("{arch: arm64}", "needs 'gpu'"), ("{driver: new}", "not the version")],
)
def test_a_wrong_host_in_a_recipe_is_refused_with_its_line(project, entry, words):
    with pytest.raises(api.UsageError, match=f"(?s)recipe.yaml:4: .*{words}"):
        project.load(f"base: debian\nruns_on:\n  - gpu: T4\n  - {entry}\n")
