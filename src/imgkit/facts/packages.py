"""What is particular to some Python packages, as rows. The rules that read them name no package."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Enforces:
    """Its `releases` refuse an import where one of `ranges` is outside its requirement, or one of `floors` below it."""

    ranges: tuple[str, ...] = ()
    floors: tuple[str, ...] = ()
    releases: str = ""


@dataclass(frozen=True)
class RangeTable:
    """Where a package keeps the ranges that it enforces, the file that lists which of them, and the call that does."""

    table: str
    checker: str
    call: str = "require_version_core(deps["


@dataclass(frozen=True)
class Compiler:
    """`variable` overrides `programs`. `places` are patterns, absolute or within Python's path. gcc runs `helpers`."""

    programs: tuple[str, ...]
    cure: str
    variable: str = ""
    places: tuple[str, ...] = ()
    helpers: tuple[str, ...] = ()
    headers: tuple[str, ...] = ()


@dataclass(frozen=True)
class Compiles:
    """Packages that call a compiler at run time, unless one with the results is there. `servers` always do."""

    packages: tuple[str, ...]
    compiler: str
    unless: tuple[str, ...] = ()
    servers: tuple[str, ...] = ()


_COMMON = ("tqdm", "regex", "requests", "packaging", "filelock", "numpy", "pyyaml")
ENFORCES = {
    "transformers": Enforces((*_COMMON, "tokenizers", "huggingface-hub", "safetensors")),
    "numba": Enforces(("numpy",), floors=("llvmlite",)),
    "pydantic": Enforces(("pydantic-core",), releases=">=2.12"),
    "jax": Enforces(("jaxlib",)),
    "pandas": Enforces(floors=("numpy",)),
    "matplotlib": Enforces(floors=("cycler", "python-dateutil", "kiwisolver", "numpy")),
}
RANGE_TABLES = {
    "transformers": RangeTable(
        "package:transformers/dependency_versions_table.py", "package:transformers/dependency_versions_check.py"
    )
}

COMPILERS = {
    "C compiler": Compiler(
        ("gcc", "clang"),
        "Install gcc, the C library's headers and Python's; on Debian, gcc, libc6-dev and python3-dev.",
        variable="CC",
        helpers=("as", "ld"),
        headers=("Python.h", "stdlib.h"),
    ),
    "nvcc": Compiler(
        ("nvcc",),
        "Install the CUDA toolkit's nvcc, or ship the compiled kernels.",
        places=("$CUDA_HOME/bin/nvcc", "$CUDA_PATH/bin/nvcc", "/usr/local/cuda/bin/nvcc", "nvidia/*/bin/nvcc"),
    ),
    "hipcc": Compiler(
        ("hipcc",),
        "Install ROCm's hipcc, or ship the compiled kernels.",
        places=("$ROCM_PATH/bin/hipcc", "$ROCM_HOME/bin/hipcc", "/opt/rocm/bin/hipcc", "_rocm_sdk_*/bin/hipcc"),
    ),
}
COMPILES = (
    Compiles(("triton", "pytorch-triton", "pytorch-triton-rocm", "triton-rocm"), "C compiler", (), ("vllm", "sglang")),
    Compiles(("flashinfer-python",), "nvcc", unless=("flashinfer-jit-cache",)),
    Compiles(("deep-gemm",), "nvcc"),
    Compiles(("amd-aiter", "aiter"), "hipcc"),
)

# Extensions that their package tries, and does without: each is for one of several back ends.
OPTIONAL_EXTENSIONS = (
    "*/numba/np/ufunc/tbbpool.*",
    "*/numba/np/ufunc/omppool.*",
    "*/mpi4py/MPI.mpich.*",
    "*/mpi4py/MPI.openmpi.*",
    "*/cupy_backends/cuda/libs/cudnn.*",
    "*/cupy_backends/cuda/libs/cusparselt.*",
    "*/cupy_backends/cuda/libs/cutensor.*",
    "*/cupy_backends/cuda/libs/nccl.*",
    "*/cupyx/cudnn.*",
    "*/cupyx/cutensor.*",
    "*/torchaudio/lib/_torchaudio_sox.*",
    "*/torio/lib/_torio_ffmpeg*",
    "*/torchcodec/*",
)

# Words in torch/__init__.py of the builds that look through the wheels for what the loader does not find.
TORCH_FINDS_WHEELS = ("_preload_cuda_deps", "_rocm_init")

SERVERS = ("vllm", "sglang")
# Kernels that a server chooses among by the GPU that it finds, and can do without.
BACK_ENDS = (
    *("flash-attn*", "flash-mla", "flashinfer-*", "deep-ep", "deep-gemm", "sgl-deep-*", "xformers", "sageattention"),
    *("pplx-kernels", "nixl*", "lmcache", "mooncake-*", "bitsandbytes", "torchao", "torchcodec", "cupy-*", "amd-aiter"),
)
# The files that their package cannot do without, whatever other GPU code it has.
CORE_KERNELS = ("*/libtorch_cuda.so", "*/libtorch_hip.so", "*/_C.*so", "*/_C_stable_libtorch.*so", "*/rocblas/*library")


@dataclass(frozen=True)
class Writes:
    """Where a package writes: in the first of `places` whose variable is set. With `needed_by`, the start does."""

    packages: tuple[str, ...]
    places: tuple[str, ...]
    needed_by: tuple[str, ...] = ()


WRITES = (
    Writes(("vllm",), ("$VLLM_CACHE_ROOT", "$XDG_CACHE_HOME/vllm", "~/.cache/vllm"), ("vllm",)),
    Writes(
        ("triton", "pytorch-triton", "pytorch-triton-rocm", "triton-rocm"),
        ("$TRITON_CACHE_DIR", "$TRITON_HOME/.triton/cache", "~/.triton/cache"),
        SERVERS,
    ),
    Writes(("flashinfer-python",), ("$FLASHINFER_WORKSPACE_BASE/.cache/flashinfer", "~/.cache/flashinfer"), SERVERS),
    Writes(("torch",), ("$TORCHINDUCTOR_CACHE_DIR", "$TMPDIR", "/tmp"), SERVERS),
    Writes(("huggingface-hub",), ("$HF_HUB_CACHE", "$HF_HOME", "$XDG_CACHE_HOME/huggingface", "~/.cache/huggingface")),
)


@dataclass(frozen=True)
class AsksName:
    """Its `releases` fail for a user with no name. Those `at_import` do as soon as one of `needed_by` is imported."""

    releases: str
    needed_by: tuple[str, ...]
    at_import: str


ASKS_NAME = {"torch": AsksName(">=2.0,<2.13", (*SERVERS, "torchvision"), ">=2.8")}
