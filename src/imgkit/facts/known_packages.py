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
    """`variable` overrides `programs`. `places` are patterns, absolute or within Python's path. gcc runs `helpers`.

    A copy in `overlooked` is not found by the packages that need it.
    """

    programs: tuple[str, ...]
    cure: str
    variable: str = ""
    places: tuple[str, ...] = ()
    overlooked: tuple[str, ...] = ()
    helpers: tuple[str, ...] = ()
    headers: tuple[str, ...] = ()


@dataclass(frozen=True)
class Compiles:
    """Packages that call a compiler at run time, unless one with the results is there. `servers` always do.

    Without the compiler, each in `turns_off` does without the kernels that are named beside it.
    """

    packages: tuple[str, ...]
    compiler: str
    unless: tuple[str, ...] = ()
    servers: tuple[str, ...] = ()
    turns_off: tuple[tuple[str, str], ...] = ()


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
        "Install the CUDA toolkit's nvcc and set CUDA_HOME, or ship the compiled kernels.",
        places=("$CUDA_HOME/bin/nvcc", "$CUDA_PATH/bin/nvcc", "/usr/local/cuda/bin/nvcc"),
        overlooked=("nvidia/*/bin/nvcc",),
    ),
    "hipcc": Compiler(
        ("hipcc",),
        "Install ROCm's hipcc, or ship the compiled kernels.",
        places=("$ROCM_PATH/bin/hipcc", "$ROCM_HOME/bin/hipcc", "/opt/rocm/bin/hipcc", "_rocm_sdk_*/bin/hipcc"),
    ),
}
COMPILES = (
    Compiles(("triton", "pytorch-triton", "pytorch-triton-rocm", "triton-rocm"), "C compiler", (), ("vllm", "sglang")),
    Compiles(
        ("flashinfer-python",), "nvcc", ("flashinfer-jit-cache",), turns_off=(("vllm", "FlashInfer and DeepGEMM"),)
    ),
    Compiles(("deep-gemm",), "nvcc"),
    Compiles(("amd-aiter", "aiter"), "hipcc"),
)


@dataclass(frozen=True)
class Uses:
    """Packages, as patterns, that run a program or open a library, and are imported as `module`.

    With `always`, they are of no use without it, and with `at_import` they say so at once. Beside the PATH they look
    in `places`, and not in `overlooked`.
    """

    packages: tuple[str, ...]
    module: str
    needs: str
    cure: str
    always: bool = True
    at_import: bool = False
    places: tuple[str, ...] = ()
    overlooked: tuple[str, ...] = ()


_FFMPEG, _GRAPHVIZ = "Install ffmpeg.", "Install graphviz."
USES = (
    Uses(("gitpython",), "git", "git", "Install git.", at_import=True, places=("$GIT_PYTHON_GIT_EXECUTABLE",)),
    Uses(("ffmpeg-python",), "ffmpeg", "ffmpeg", _FFMPEG),
    Uses(("ffmpy",), "ffmpy", "ffmpeg", _FFMPEG),
    Uses(("pydub",), "pydub", "ffmpeg", "Install ffmpeg, unless all your audio is WAV.", always=False),
    Uses(("openai-whisper",), "whisper", "ffmpeg", "Install ffmpeg, unless you never give it a file.", always=False),
    Uses(("pytesseract",), "pytesseract", "tesseract", "Install tesseract-ocr."),
    Uses(("pdf2image",), "pdf2image", "pdftoppm", "Install poppler-utils."),
    Uses(("pdfkit",), "pdfkit", "wkhtmltopdf", "Install wkhtmltopdf."),
    Uses(("pypandoc",), "pypandoc", "pandoc", "Install pandoc, or pypandoc-binary in its place."),
    Uses(("graphviz",), "graphviz", "dot", _GRAPHVIZ, always=False),
    Uses(("pydot",), "pydot", "dot", _GRAPHVIZ, always=False),
    Uses(("pyspark",), "pyspark", "java", "Install a Java runtime.", places=("$JAVA_HOME/bin/java",)),
    Uses(("python-magic",), "magic", "libmagic.so", "Install libmagic1.", at_import=True),
    Uses(("pyzbar",), "pyzbar", "libzbar.so", "Install libzbar0."),
    Uses(("soundfile",), "soundfile", "libsndfile.so", "Install libsndfile1.", at_import=True),
    Uses(("cairocffi",), "cairocffi", "libcairo.so", "Install libcairo2.", at_import=True),
    Uses(("weasyprint",), "weasyprint", "libpango-1.0.so", "Install libpango-1.0-0.", at_import=True),
    Uses(
        ("psycopg",),
        "psycopg",
        "libpq.so",
        "Install libpq5, or psycopg-binary.",
        at_import=True,
        places=("psycopg_binary",),
    ),
    Uses(
        (r"jax-rocm\d*-pjrt",),
        "",
        "ld.lld",
        "XLA links each kernel with it: set LLVM_PATH to the folder above its bin, or put it on the PATH.",
        places=("$LLVM_PATH/bin/ld.lld",),
        overlooked=("$ROCM_PATH/llvm/bin/ld.lld", "/opt/rocm/llvm/bin/ld.lld"),
    ),
)


@dataclass(frozen=True)
class BackEnd:
    """Where `variable` matches `value`, those `releases` of `package` need one of the packages in `needs`."""

    variable: str
    value: str
    package: str
    needs: tuple[str, ...]
    releases: str = ""


BACK_END_VARIABLES = (
    BackEnd("JAX_PLATFORMS", "cuda|gpu", "jax", ("jax-cuda*-plugin", "jax-rocm*-plugin", "jax-cuda*-pjrt"), ">=0.4.31"),
    BackEnd("JAX_PLATFORMS", "rocm", "jax", ("jax-rocm*-plugin", "jax-rocm*-pjrt"), ">=0.4.31"),
    BackEnd("JAX_PLATFORMS", "tpu(,.*)?", "jax", ("libtpu*",)),
    BackEnd("KERAS_BACKEND", "torch", "keras", ("torch",), ">=3"),
    BackEnd("KERAS_BACKEND", "jax", "keras", ("jax",), ">=3"),
    BackEnd("KERAS_BACKEND", "tensorflow", "keras", ("tensorflow*", "tf-nightly*"), ">=3"),
    BackEnd("MPLBACKEND", "cairo", "matplotlib", ("pycairo", "cairocffi")),
    BackEnd("HF_HUB_ENABLE_HF_TRANSFER", "1|true|yes|on", "huggingface-hub", ("hf-transfer",), "<1"),
    BackEnd("VLLM_ATTENTION_BACKEND", "flashinfer", "vllm", ("flashinfer*",)),
    BackEnd("VLLM_ATTENTION_BACKEND", "xformers", "vllm", ("xformers",)),
    BackEnd("VLLM_USE_MODELSCOPE", "1|true", "vllm", ("modelscope",)),
)
# Variables that name a file or a folder, each with the packages that fail where that is absent.
PATH_VARIABLES = {
    "SSL_CERT_FILE": ("httpx",),
    "REQUESTS_CA_BUNDLE": ("requests",),
    "CURL_CA_BUNDLE": ("requests",),
    "CUDA_HOME": ("flashinfer-python", "deep-gemm", "deepspeed"),
    "TRITON_PTXAS_PATH": ("triton",),
    "JAVA_HOME": ("pyspark", "jpype1"),
    "TESSDATA_PREFIX": ("pytesseract", "tesserocr"),
    "IMAGEIO_FFMPEG_EXE": ("imageio-ffmpeg",),
    "VLLM_NCCL_SO_PATH": ("vllm",),
}

# Variables that a Service of the same name fills with a URL, each with the packages that read a number from it.
PORT_VARIABLES = {"VLLM_PORT": ("vllm",), "SGLANG_PORT": ("sglang",), "JUPYTER_PORT": ("jupyter-server",)}

# Extensions that their package tries, and does without, where those are most of what it has.
OPTIONAL_EXTENSIONS = (
    "*/mpi4py/MPI.mpich.*",
    "*/mpi4py/MPI.openmpi.*",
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
    "nccl-extensions",
)
# The files that their package cannot do without, whatever other GPU code it has.
CORE_KERNELS = (
    "*/libtorch_cuda.so",
    "*/libtorch_hip.so",
    "*/_C.*so",
    "*/_C_stable_libtorch.*so",
    "*/rocblas/*library",
    "*/torch/.kpack/torch_*",
    "*/.kpack/blas_lib_*",
)
# Those that their package tries to load, and does without.
OPTIONAL_KERNELS = ("*/torchao/_C_*",)


@dataclass(frozen=True)
class CpuBuild:
    """It computes on the CPU, unless one of the packages in `unless` is beside it."""

    cure: str
    unless: tuple[str, ...] = ()


CPU_BUILDS = {
    "jax": CpuBuild("Install jax[cuda13], or its plugin for the GPU.", ("jax-*-plugin", "jax-*-pjrt")),
    "onnxruntime": CpuBuild(
        "Install onnxruntime-gpu in its place.", ("onnxruntime-gpu", "onnxruntime-rocm", "onnxruntime-migraphx")
    ),
    "tensorflow-cpu": CpuBuild("Install tensorflow[and-cuda] in its place.", ("tensorflow",)),
    "paddlepaddle": CpuBuild("Install paddlepaddle-gpu in its place.", ("paddlepaddle-gpu",)),
}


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

# Packages that change less often than the rest, in that order. `repack` puts them lowest.
SETTLED = (
    ("nvidia[-_]*", "cuda-*", "libcu*", "libnccl*", "rocm*", "*rocblas*", "*hipblas*", "*miopen*", "*rccl*"),
    ("torch", "pytorch", "libtorch*", "triton", "pytorch-triton*", "jaxlib", "tensorflow"),
)
