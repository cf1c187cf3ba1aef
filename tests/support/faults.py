"""Images that build and then fail on a cluster, as folders. Each kind of fault comes in several forms."""

from typing import NamedTuple

from support.gpu_code import bundle, fatbin, with_section
from support.roots import SITE, compiled, conda, deb, ld_cache, ld_conf, link, python, site_of, torch, wheel

HOST = "/usr/lib/x86_64-linux-gnu"


class Case(NamedTuple):
    """The one finding of `broken`, with words of it. `cure` is what makes the sound twin; None removes a file."""

    finding: str
    words: str
    broken: dict
    cure: dict
    keys: dict | None = None


def without(files):
    return dict.fromkeys(files)


def swap(old, new):
    return without(old) | new


def cases():
    of_libraries = (shadows, strays, loaded_by_path, bindings, abis, drivers)
    for kind in (requirements, *of_libraries, compilers, providers, gpus, deletions, applications, surroundings):
        yield from kind()


def module(source="", needs=(), flags=(), name="_C"):
    return compiled(f"{source} int PyInit_{name}(void) {{ return 0; }}", "", needs, flags)


def torch_that_needs(*needs, flags=(), requires=(), files=None):
    own = {"torch/_C.so": module("", needs, flags), "torch/__init__.py": "", **(files or {})}
    return wheel("torch", "2.9.0", {"torch/version.py": "cuda = '12.8'\n", **own}, requires)


def requirements():
    def pair(name, wanted, version, files=None):
        return wheel(name, "2.12" if name == "pydantic" else "1.0", files, [wanted]), wheel(
            wanted.split(">")[0].split("=")[0], version
        )

    for finding, name, wanted, wrong, right in [
        ("note", "app", "numpy>=1,<2", "2.2", "1.26"),
        ("note", "app", "Six>=2; python_version == '3.12' and platform_machine == 'x86_64'", "1.0", "2.0a1+vendor"),
        ("fault", "transformers", "huggingface_hub>=0.34,<1", "1.2.3", "0.36"),
        ("note", "transformers", "typer>=1", "0.9", "1.0"),
        ("fault", "numba", "numpy>=1.24,<2.3", "2.3.1", "2.2"),
        ("fault", "numba", "llvmlite>=0.44,<0.45", "0.43", "0.44"),
        ("note", "numba", "llvmlite>=0.44,<0.45", "0.45", "0.44"),
        ("fault", "pydantic", "pydantic-core==2.41.5", "2.33.2", "2.41.5"),
    ]:
        (own, old), (_, new) = pair(name, wanted, wrong), pair(name, wanted, right)
        yield Case(f"{finding} unmet-requirement", f" {wrong}", own | old, swap(old, new))
    own, six = pair("app", "six>=2", "1.0")
    for marker in ("python_version < '3.12'", "extra == 'all'", "sys_platform == 'win32'", "not a marker"):
        yield Case("note unmet-requirement", "has six 1.0", own | six, wheel("app", "1.0", {}, [f"six>=2; {marker}"]))

    def with_table(name, row, call="require_version_core(deps[pkg])"):
        checker = f'pkgs_to_check_at_runtime = [\n    "accelerate",\n]\n{call}\n'
        table = f'deps = {{\n    "accelerate": "{row}",\n    "six": "six>9",\n}}\n'
        files = {"__init__": "", "dependency_versions_check": checker, "dependency_versions_table": table}
        return wheel(name, "1.0", {f"{name}/{file}.py": text for file, text in files.items()})

    others = wheel("accelerate", "0.20") | six
    for patch in (["accelerate"], ["accelerate>=1", "# no check"]):
        broken = with_table("transformers", "accelerate>=1") | others
        yield Case("fault unmet-requirement", "needs accelerate>=1", broken, with_table("transformers", *patch))


def shadows():
    sources = {
        "libcudnn.so.9": "int cudnnGetVersion(void) { return N; }",
        "libnccl.so.2": "int ncclGetVersion(int *v) { *v = N; return 0; }",
        "libcublas.so.12": "int cublasGetProperty(int part, int *v) { *v = part ? N : 12; return 0; }",
        "libcublasLt.so.12": "int cublasGetVersion_v2(void *handle, int *v) { *v = N; return handle != 0; }",
        "libcufft.so.11": "int untold = N;",
    }

    def library(name, number):
        return compiled(sources[name].replace("N", str(number)), name)

    def pinned(name, search="runpath", version="12.8.4", requires=("vendor-lib-cu12==12.8.4",), first=""):
        tags = "--enable-new-dtags" if search == "runpath" else "--disable-new-dtags"
        flags = (f"-Wl,{tags},-rpath,{first}$ORIGIN/../nvidia/lib",) if search else ()
        own = wheel("vendor-lib-cu12", version, {f"nvidia/lib/{name}": library(name, 22700)})
        return own | torch_that_needs(name, flags=flags, requires=requires)

    on_path, fault = {"$LD_LIBRARY_PATH": "/opt/old"}, "fault shadowed-library"
    for name in ("libcudnn.so.9", "libcublas.so.12", "libcublasLt.so.12"):
        broken = pinned(name) | {f"/opt/old/{name}": library(name, 22600)} | on_path
        yield Case(fault, "through LD_LIBRARY_PATH in place of", broken, pinned(name, "rpath"))
    name = "libcudnn.so.9"
    path = f"/opt/old/{name}"
    old = {path: library(name, 22600)}
    cached = pinned(name, "") | old | ld_cache(path)
    yield Case(fault, "ld.so.cache, from /etc/ld.so.conf.d/vendor.conf", cached, pinned(name))
    yield Case(fault, "out of the RPATH of", pinned(name, "rpath", first="/opt/old:") | old, pinned(name, "rpath"))
    for setting in ("$LD_PRELOAD", "/etc/ld.so.preload"):
        broken = pinned(name, "rpath") | old | {setting: path}
        yield Case(fault, f"through {setting.lstrip('$')} in", broken, {setting: f"{SITE}/nvidia/lib/{name}"})
    newer = {path: library(name, 22800)}
    yield Case("note shadowed-library", "which torch requires", pinned(name) | newer | on_path, without(on_path))
    yield Case(fault, "gives 22600, and not 22700", pinned(name) | old | on_path, pinned(name, requires=()))
    toolkit = wheel("toolkit", "12.8", {}, ["vendor-lib-cu12==12.8.*; extra == 'dnn'"])
    through = pinned(name, requires=["toolkit[dnn]==12.8"]) | toolkit | old | on_path
    yield Case(fault, "vendor-lib-cu12 12.8.4", through, pinned(name, requires=["toolkit==12.8"]))
    packaged = deb("libcudnn9-cuda-11", "9.20.0-1", newer)
    yield Case(fault, "for CUDA 11, and that one for 12", pinned(name) | packaged | on_path, without(on_path))
    telling = {path: compiled("int cudnnGetCudartVersion(void) { return 13000; }", name)}
    yield Case(fault, "for CUDA 13, and that one for 12", pinned(name) | telling | on_path, without(on_path))
    flags = ("-Wl,--enable-new-dtags,-rpath,$ORIGIN/lib",)
    bundled = torch_that_needs(name, flags=flags, files={f"torch/lib/{name}": library(name, 22700)})
    yield Case(fault, "torch 2.9.0's own", bundled | old | on_path, without(on_path))

    name = "libcufft.so.11"
    named = {f"/opt/old/{name}": link(f"{name}.0.2"), f"/opt/old/{name}.0.2": library(name, 1)} | on_path
    yield Case(
        fault,
        "11.0.2, and not 11.3.3",
        pinned(name, version="11.3.3", requires=["vendor-lib-cu12"]) | named,
        without(on_path),
    )
    in_range = pinned(name, version="11.3.3", requires=["vendor-lib-cu12>=11"])
    yield Case("note shadowed-library", name, in_range | named, without(on_path))

    name = "libnccl.so.2"
    same = pinned(name) | {f"/opt/cuda-11.8/{name}": library(name, 22700), "$LD_LIBRARY_PATH": "/opt/cuda-11.8"}
    yield Case(fault, "for CUDA 11", same, without(on_path))

    name = "libcudnn.so.9"
    for severity, text in (("fault", ""), ("note", "ctypes.CDLL(wheel / 'libcudnn.so.9')")):
        files = {"app/_C.so": module("", (name,), ("-Wl,-rpath,$ORIGIN/../nvidia/lib",)), "app/__init__.py": text}
        own = wheel("vendor-lib", "9", {f"nvidia/lib/{name}": library(name, 22700)})
        broken = own | wheel("app", "1", files, ["vendor-lib==9"]) | old | on_path
        yield Case(f"{severity} shadowed-library", "which app requires", broken, without(on_path))


def strays():
    name, fault = "libcublas.so.12", "fault missing-library"
    path = f"/opt/blas/{name}"
    broken = torch_that_needs(name) | {path: compiled("", name)}
    yield Case(
        fault, "has in /opt/blas, where", broken | {"$LD_LIBRARY_PATH": "/opt/x"}, {"$LD_LIBRARY_PATH": "/opt/blas"}
    )
    yield Case(fault, "vendor.conf lists it, and the cache is older", broken | ld_conf("/opt/blas"), ld_cache(path))
    stale, right = (torch_that_needs(name, flags=(f"-Wl,-rpath,{each}",)) for each in ("/build", "/opt/blas"))
    yield Case(fault, f"needs {name}", broken | stale, right)
    for finding, text in [(fault, "echo ready"), ("note off-path-library", ". /opt/set_env.sh")]:
        start = {"/bin/sh": (b"\x7fELF", 0o755), "/start": (f"#!/bin/sh\n{text}\n", 0o755)}
        start["/opt/set_env.sh"] = ""
        yield Case(finding, "/opt/blas", broken | start, ld_cache(path), {"command": ["/start"]})
    in_wheel = wheel("blas", "1", {f"nvidia/lib/{name}": compiled("", name)})
    searching = torch_that_needs(name, files={"torch/__init__.py": "def _preload_cuda_deps(): ..."})
    on_path = {"$LD_LIBRARY_PATH": f"{SITE}/nvidia/lib"}
    yield Case(fault, f"{SITE}/nvidia/lib", torch_that_needs(name) | in_wheel, on_path)
    yield Case("note off-path-library", name, searching | in_wheel, on_path)
    yield Case(fault, "/opt/blas", broken | searching, ld_cache(path))


def loaded_by_path():
    needy, supplied = compiled("", "", ("libdep.so.1",)), {"/usr/lib/libdep.so.1": compiled("", "libdep.so.1")}

    def package(text, library=needy):
        return wheel("pkg", "1.0", {"pkg/__init__.py": text, "pkg/lib/libcore.so": library, "pkg/a.so": module()})

    only = wheel("pkg", "1.0", {"pkg/__init__.py": "", "pkg/lib/libcore.so": needy})
    yield Case("fault missing-library", "libcore.so", only, supplied)

    for text in [
        "ctypes.CDLL(os.path.join(here, 'lib', 'libcore.so'))",
        "name = here / 'lib/libcore.so'\nlib = cdll.LoadLibrary(str(name))",
        "def load():\n  try:\n    CDLL(f'{here}/libcore.so')\n  except OSError:\n    raise ImportError\nload()",
        "for path in here.glob('libcore*.so'):\n    torch.ops.load_library(path)",
        "if path.exists():\n    _load_library('core')",
    ]:
        yield Case("fault missing-library", "pkg/__init__.py loads it", package(text), supplied)
    for text in [
        "try:\n    CDLL('libcore.so')\nexcept OSError:\n    pass",
        "with contextlib.suppress(OSError):\n    CDLL('libcore.so')",
        "def later():\n    CDLL('libcore.so')",
        "if torch.version.hip:\n    CDLL('libcore.so')",
        "OPTIONAL = 'libcore.so'\nCDLL('libother.so')",
        "CDLL('libcore.so') this is no Python",
    ]:
        yield Case("note unused-library", "libdep.so.1", package(text), supplied)
    of_conda = conda("tk", "8.6", {"/opt/conda/lib/libtk.so": needy}, "/opt/conda")
    yield Case("note unused-library", "tk 8.6", of_conda, supplied)
    cached = {"/opt/conda/pkgs/tk/lib/libtk.so": needy}
    yield Case("fault missing-library", "libtk.so", cached, {"/opt/conda/pkgs/urls.txt": ""})
    extensions = {f"numba/_{name}.so": module(name=f"_{name}") for name in "abcdefghi"}
    extensions |= {"numba/__init__.py": "", "numba/tbbpool.so": module("", ("libdep.so.1",), name="tbbpool")}
    back_end = wheel("numba", "1", extensions) | {f"{SITE}/numba-1.dist-info/WHEEL": "Tag: cp312-cp312-manylinux2014"}
    yield Case(
        "fault missing-library", "tbbpool", back_end | {f"{SITE}/numba/__init__.py": "from . import tbbpool"}, supplied
    )
    yield Case("note unused-library", "numba 1", back_end, supplied)
    operators = compiled("int gone(void); int op(void) { return gone(); }", "", ("libc10.so",))
    caught = package("try:\n    torch.ops.load_library('libcore.so')\nexcept OSError:\n    pass", operators)
    old, new = ({"/usr/lib/libc10.so": compiled(each, "libc10.so")} for each in ("", "int gone(void) { return 0; }"))
    yield Case("fault missing-symbol", "undefined symbol: gone; ", caught | old, new)


def bindings():
    old, new = ({"/opt/rocm/lib/libsmi.so": compiled(f"int kept; {each}", "libsmi.so")} for each in ("", "int gone;"))

    def package(text):
        return wheel("smi", "6.2", {"smi/__init__.py": "", "smi/smi_wrapper.py": text})

    table = "kept = _libraries['libsmi.so'].kept\nother = _libraries['FIXME_STUB'].other\n"
    bound, guarded = "gone = _libraries['libsmi.so'].gone\n", "try:\n    {}except AttributeError:\n    pass\n"
    yield Case("fault missing-symbol", "binds gone through ctypes", package(table + bound) | old, new)
    yield Case("fault missing-symbol", "the smi that", package(bound) | old, package(guarded.format(bound)))
    plain = "lib = ctypes.CDLL('libsmi.so')\nlib.kept.restype = None\n"
    asked = package(plain + "if hasattr(lib, 'gone'):\n    lib.gone.restype = None")
    yield Case("fault missing-symbol", "binds gone", package(plain + "lib.gone.argtypes = []") | old, asked)


def abis():
    fault = "fault abi-mismatch"

    def built_for(*tags, folder="pkg"):
        return wheel("pkg", "1.0", {f"{folder}/_C.{tag}.so": module() for tag in tags})

    ours, other = "cpython-312-x86_64-linux-gnu", "cpython-310-x86_64-linux-gnu"
    for tag in (other, "cpython-313t-x86_64-linux-gnu", "cpython-312-aarch64-linux-gnu"):
        yield Case(fault, f"built for {tag}, which Python 3.12", built_for(tag), built_for(tag, ours))
    yield Case(fault, "pkg 1.0: has", built_for(other), {f"{SITE}/pkg/_C.py": ""})
    copied = {f"{SITE}/pkg/_C.{other}.so": module()}
    yield Case(fault, other, copied, swap(copied, {f"/usr/lib/python3.10/site-packages/pkg/_C.{other}.so": module()}))
    yield Case(
        "note abi-mismatch", other, built_for(other, folder="pkg/_vendor"), built_for("abi3", folder="pkg/_vendor")
    )
    for wrong, right in (("cp313-abi3", "cp39-abi3"), ("cp311-cp311", "cp312-cp312")):
        old, new = ({f"{SITE}/pkg-1.0.dist-info/WHEEL": f"Tag: {each}-linux_x86_64\n"} for each in (wrong, right))
        yield Case(fault, wrong, built_for("abi3") | old, new)

    def for_numpy(*names):
        texts = ("_ARRAY_API", "module compiled against ABI version 0x%x", *names)
        source = "".join(f'const char text{n}[] = "{text}";' for n, text in enumerate(texts))
        return wheel(
            "pkg",
            "1.0",
            {"pkg/_C.so": module(source + "extern int PyCapsule_GetPointer; int *p = &PyCapsule_GetPointer;")},
        )

    one, two = for_numpy("numpy.core._multiarray_umath"), wheel("numpy", "2.2.6")
    yield Case(fault, "against NumPy 1, and the image has NumPy 2.2.6", one | two, swap(two, wheel("numpy", "1.26.4")))
    yield Case(fault, "numpy<2", one | two, for_numpy("numpy._core._multiarray_umath", "numpy.core._multiarray_umath"))

    for name, has, wanted in (
        ("libc.so.6", "GLIBC_2.31", "GLIBC_2.38"),
        ("libstdc++.so.6", "GLIBCXX_3.4.9", "GLIBCXX_3.4.32"),
    ):
        old, new = (("int f(void) { return 0; }", name, (), (), each) for each in (has, wanted))
        needy = wheel("pkg", "1.0", {"pkg/_C.so": module("int f(void); int g(void) { return f(); }", (new,))})
        system, on_path = {f"{HOST}/{name}": compiled(*new)}, {"$LD_LIBRARY_PATH": "/opt/conda/lib"}
        yield Case(fault, f"needs {wanted}, and {HOST}/{name}", needy | {f"{HOST}/{name}": compiled(*old)}, system)
        shadowed = needy | system | {f"/opt/conda/lib/{name}": compiled(*old)} | on_path
        unused = {f"/opt/a/{name}": compiled(*new)}
        yield Case(fault, f"{HOST}/{name}, found", needy | {f"{HOST}/{name}": compiled(*old)} | unused, system)
        yield Case(fault, f"found by LD_LIBRARY_PATH, goes up to {has}", shadowed, without(on_path))


def drivers():
    name, stubs, fault = "libcuda.so.1", "/usr/local/cuda/lib64/stubs", "fault driver-hidden"
    code = compiled("int cuInit(void) { return 34; }", name)
    unlinked, on_path = {f"{stubs}/libcuda.so": code}, {"$LD_LIBRARY_PATH": f"/usr/local/nvidia/lib64:{stubs}"}
    stub = unlinked | {f"{stubs}/{name}": link("libcuda.so")}
    yield Case(fault, "Through LD_LIBRARY_PATH", stub | on_path, {"$LD_LIBRARY_PATH": f"{HOST}:{stubs}"})
    yield Case(fault, "host's libcuda.so.1", stub | on_path, {f"{stubs}/{name}": None})
    yield Case(fault, "Through LD_PRELOAD", unlinked | {"$LD_PRELOAD": f"{stubs}/libcuda.so"}, {"$LD_PRELOAD": ""})
    early, late = ld_conf(stubs, name="000-cuda"), ld_conf(stubs, name="zz")
    yield Case(fault, "Through /etc/ld.so.conf.d/000-cuda.conf", unlinked | early, swap(early, late))
    for tag, flag in (("RPATH", "--disable-new-dtags"), ("RUNPATH", "--enable-new-dtags")):
        linked = wheel("pkg", "1.0", {"pkg/_C.so": module("", (name,), (f"-Wl,{flag},-rpath,{stubs}",))})
        yield Case(fault, f"the {tag} of {SITE}/pkg/_C.so", stub | linked, {f"{stubs}/{name}": None})
    copied = {f"/usr/local/lib/{name}": code}
    yield Case(fault, "is a stub", copied | ld_conf("/usr/local/lib", name="libc"), dict.fromkeys(copied, b""))
    yield Case(
        fault,
        f"{HOST}/{name}: is a stub",
        unlinked | {f"{HOST}/{name}": code},
        {f"{HOST}/{name}": link(f"{stubs}/libcuda.so")},
    )
    management = {f"{stubs}/libnvidia-ml.so.1": compiled("", "libnvidia-ml.so.1")}
    yield Case(fault, "host's libnvidia-ml.so.1", management | on_path, without(on_path))
    compat = {f"/usr/local/cuda/compat/{name}": code, "$LD_LIBRARY_PATH": "/usr/local/cuda/compat"}
    yield Case("note driver-hidden", "fails on a newer driver", compat, without(on_path))
    corex = {f"/usr/local/corex/lib64/{name}": code, "$LD_LIBRARY_PATH": "/usr/local/corex/lib64"}
    yield Case(fault, "stub", stub | on_path, swap(stub, corex))
    devlib = "/usr/local/Ascend/ascend-toolkit/latest/x86_64-linux/devlib"
    ascend = {f"{devlib}/libascend_hal.so": compiled("", "libascend_hal.so"), "$LD_LIBRARY_PATH": devlib}
    yield Case(
        fault, "libascend_hal.so", ascend, {"$LD_LIBRARY_PATH": f"/usr/local/Ascend/driver/lib64/driver:{devlib}"}
    )


def compilers():
    tools = {f"/usr/bin/{name}": ("", 0o755) for name in ("gcc", "as", "ld")}
    whole = tools | {
        "/usr/include/stdlib.h": "",
        "/usr/include/python3.12/Python.h": "",
        "/usr/lib/python3.12/os.py": "",
    }
    triton, note = wheel("triton", "3.3.1"), "note no-compiler"
    for path in [*tools, "/usr/include/stdlib.h", "/usr/include/python3.12/Python.h"]:
        broken = {name: content for name, content in whole.items() if name != path}
        yield Case(note, f"has no {path.rpartition('/')[2].replace('gcc', 'C compiler')}", triton | broken, whole)
    yield Case(note, "no gcc-12, which $CC names", triton | whole | {"$CC": "gcc-12"}, {"$CC": "/usr/bin/gcc -O2"})
    yield Case(note, "no C compiler", triton | whole | {"$PATH": "/opt/venv/bin"}, without(triton))
    for server in ("vllm", "sglang"):
        yield Case("fault no-compiler", f"{server} cannot serve", triton | wheel(server, "1.0"), whole)
    yield Case(note, "triton 3.3.1", triton | wheel("vllm", "1.0+cpu"), whole)
    flashinfer = wheel("flashinfer-python", "0.5") | wheel("vllm", "1.0")
    yield Case(note, "no nvcc", flashinfer, wheel("flashinfer-jit-cache", "0.5"))
    in_wheel = {f"{SITE}/nvidia/cu13/bin/nvcc": ""}
    yield Case(note, "FlashInfer and DeepGEMM", flashinfer | in_wheel, {"$CUDA_HOME": f"{SITE}/nvidia/cu13"})


def providers():
    collective = {
        "/usr/lib/libnccl.so.2": compiled("int ncclGetVersion(int *v) { *v = 22703; return 0; }", "libnccl.so.2")
    }
    verbs = collective | {
        f"{HOST}/libibverbs.so.1": compiled("int f;", "libibverbs.so.1", version="IBVERBS_PRIVATE_34")
    }
    config, note = {"/etc/libibverbs.d/mlx5.driver": "driver mlx5\n"}, "note no-rdma-provider"
    library, old = ({f"{HOST}/libibverbs/libmlx5-rdmav{abi}.so": compiled("")} for abi in (34, 25))
    yield Case(note, "has no provider", verbs, config | library)
    yield Case(note, "nccl will find no", verbs, without(collective))
    yield Case(note, "no such lib*-rdmav34.so", verbs | config | old, library)
    yield Case(note, "which no file in /etc/libibverbs.d names", verbs | library, {"$RDMAV_DRIVERS": "mlx5"})


def gpus():
    def extension(data, section=".nv_fatbin", name="_C"):
        return wheel("fused", "1.0", {f"fused/{name}.so": module(with_section(section, data), name=name)})

    note, listed = "note missing-architecture", {"$TORCH_CUDA_ARCH_LIST": "8.0 8.6;9.0+PTX"}
    ampere = extension(fatbin("sm_80"))
    for sound in (
        fatbin("sm_80", "sm_90a"),
        fatbin("compute_75"),
        fatbin("sm_80") + fatbin("sm_90"),
        fatbin("sm_80")[:-9],
    ):
        yield Case(note, "none for sm_90, which TORCH_CUDA_ARCH_LIST covers", ampere | listed, extension(sound))
    yield Case(note, "none for sm_80, sm_86", extension(fatbin("sm_89", "compute_89")) | listed, without(listed))
    yield Case(note, "fused/_C.so", ampere | listed, swap(ampere, extension(fatbin("sm_80"), name="_C_sm80")))
    # One module of three is for Blackwell alone, so torch does not cover that.
    code = compiled(with_section(".nv_fatbin", fatbin("sm_80", "sm_90") * 2 + fatbin("sm_100a")), "libtorch_cuda.so")
    own = torch_that_needs("libtorch_cuda.so", flags=("-Wl,-rpath,$ORIGIN",), files={"torch/libtorch_cuda.so": code})
    yield Case(note, "none for sm_90, which torch covers", own | ampere, extension(fatbin("sm_80", "sm_90")))
    rocm = torch("2.9.0", hip="7.0") | {"$PYTORCH_ROCM_ARCH": "gfx90a;gfx942"} | listed
    old, new = (extension(bundle("gfx90a:xnack-", *more), ".hip_fatbin") for more in ((), ("gfx9-4-generic",)))
    yield Case(note, "none for gfx942, which PYTORCH_ROCM_ARCH", rocm | old, new)


def deletions():
    def lacking(gone, files, name="pkg", more=None):
        """The package less those files, and the cure of putting them back."""
        whole = wheel(name, "1.0", dict.fromkeys(gone, "") | files) | (more or {})
        removed = {f"{SITE}/{path}": whole.pop(f"{SITE}/{path}") for path in gone}
        return whole, removed

    fault, top, docs = "fault missing-module", "pkg/__init__.py", f"lacks {SITE}/pkg/docs.py, so `import pkg` fails"
    for source, sound in [
        ("import pkg.docs", "def later():\n  import pkg.docs"),
        ("import os, pkg.docs as d", "'''\nimport pkg.docs\n'''"),
        ("from .docs import a", "if TYPE_CHECKING:\n  from .docs import a"),
        ("from . import (a,\n  docs)", "docs = 1\nfrom . import docs"),
        ("from pkg import docs", "from .other import docs\nfrom pkg import docs"),
        ("try:\n  from . import docs\nexcept ImportError:\n  raise", "try:\n  from . import docs\nexcept: pass"),
    ]:
        broken, back = lacking(["pkg/docs.py"], {top: source})
        yield from (Case(fault, docs, broken, cure) for cure in (back, {f"{SITE}/{top}": sound}))
    yield Case(fault, docs, broken, {f"{SITE}/pkg/docs.pyc": ""})

    deep = {top: "from .a.b import c", "pkg/a/__init__.py": "", "pkg/a/b.py": "from ..testing.more import d"}
    testing = ["pkg/testing/__init__.py", "pkg/testing/more.py"]
    broken, back = lacking(testing, deep, more={f"{SITE}/pkg/testing/__pycache__/more.cpython-312.pyc": ""})
    yield Case(fault, f"testing/__init__.py, so `import pkg` fails in {SITE}/pkg/a/b.py", broken, back)
    yield Case(fault, "testing/__init__.py", broken, {f"{SITE}/{testing[1]}": ""})  # a namespace does as well
    yield Case(fault, "testing/__init__.py", broken, {f"{SITE}/{top}": "from . import a"})
    broken, _ = lacking(["pkg/_C.abi3.so"], {top: "from ._C import *"})
    yield Case(fault, "_C.abi3.so", broken, {f"{SITE}/pkg/_C.abi3.so": module()})

    user = wheel("user", "2.0", {"user.py": "import pkg.docs"}, ["Pkg (>=1)"])
    yield Case(fault, "so `import user` fails", *lacking(["pkg/docs.py"], {top: ""}, more=user))
    yield Case(fault, "so `import user` fails", *lacking([top, "pkg/docs.py"], {}, more=user))
    yield Case("note missing-module", "none of its modules", *lacking(["cv2/__init__.py"], {}, "opencv-python"))
    yield Case("note missing-module", "none of its modules", *lacking(["six.py"], {}, "six"))

    reads = "import os\nopen(os.path.join(os.path.dirname(__file__), 'table.json'))"
    data = {"pkg/other.json": ""}
    yield Case("fault missing-file", "which `import pkg` reads", *lacking(["pkg/table.json"], {top: reads} | data))
    later = {top: "def load():\n  return open('zones/utc.bin')"}
    yield Case("fault missing-file", "has lost all its data", *lacking(["pkg/zones/utc.bin"], later))
    yield Case("note missing-file", "table.json", *lacking(["pkg/table.json"], {top: ""} | data))


def running(source, more=None):
    """An image that runs that script, and the keys that say so."""
    return python() | {"/main.py": source, "$PATH": "/usr/bin"} | (more or {}), {"command": ["python3", "/main.py"]}


def applications():
    handler = "import os\n@os.route('/')\ndef handle():\n  import redis\n"
    image, keys = running(handler)
    yield Case("fault missing-import", "No module named redis", image, {f"{site_of()}/redis.py": ""}, keys)
    guarded = handler.replace("import redis", "try: import redis\n  except ImportError: pass")
    yield Case("fault missing-import", "line 4", image, {"/main.py": guarded}, keys)
    image, keys = running("def unused():\n  import redis\n")
    yield Case("note missing-import", "if the function is ever called", image, {"/redis.py": ""}, keys)
    turned_off = "import os\ndef trace():\n  if not os.getenv('TRACE'): return\n  import redis\n"
    yield Case("note missing-import", "line 2", image, {"/main.py": turned_off}, keys)

    ffmpeg, program = wheel("ffmpy", "1.0", {"ffmpy.py": ""}, site=site_of()), {"/usr/bin/ffmpeg": (b"\x7fELF", 0o755)}
    image, keys = running("import ffmpy", ffmpeg | wheel("ffmpy", "1.0", {"ffmpy.py": ""}))
    yield Case("fault missing-program", "runs ffmpeg, which the image does not have", image, program, keys)
    image, keys = running(
        "import ffmpy, os\nos.getenv('VIDEO_ENABLED')", ffmpeg | wheel("ffmpy", "1.0", {"ffmpy.py": ""})
    )
    yield Case("note missing-program", "runs ffmpeg", image | {"$VIDEO_ENABLED": "0"}, program, keys)


def surroundings():
    lld, pjrt = {"/opt/rocm/llvm/bin/ld.lld": (b"\x7fELF", 0o755)}, wheel("jax-rocm7-pjrt", "0.8")
    yield Case("note missing-program", "where it does not look", pjrt | lld, {"$LLVM_PATH": "/opt/rocm/llvm"})

    keras = wheel("keras", "3.9") | {"$KERAS_BACKEND": "jax"}
    yield Case("fault bad-variable", "keras 3.9 needs jax", keras, wheel("jax", "0.8"))
    preloaded = "/usr/lib/libjemalloc.so.2"
    yield Case("fault bad-variable", preloaded, {"$LD_PRELOAD": preloaded}, {preloaded: compiled("")})
    bundle = wheel("requests", "2.32") | {"$REQUESTS_CA_BUNDLE": "/usr/share/ca.pem"}
    yield Case("fault bad-variable", "/usr/share/ca.pem", bundle, {"/usr/share/ca.pem": ""})
    other = "/etc/pki/tls/certs/ca-bundle.crt"
    yield Case("fault bad-variable", other, bundle | {"$REQUESTS_CA_BUNDLE": other}, {other: ""})
    for_gpu = torch("2.9.0", cuda="12.8") | {"$CUDA_VISIBLE_DEVICES": "all"}
    yield Case("fault bad-variable", "is 'all'", for_gpu, {"$CUDA_VISIBLE_DEVICES": "-1"})
    yield Case("note bad-variable", "/mnt/ca.pem", bundle | {"$REQUESTS_CA_BUNDLE": "/mnt/ca.pem"}, {"/mnt/ca.pem": ""})

    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12345\n"
    pickled, real = {"/app/model.pkl": pointer}, {"/app/model.pkl": "x" * len(pointer)}
    yield Case("fault lfs-pointer", "/app/main.py needs", pickled | {"/app/main.py": "load('model.pkl')"}, real)
    yield Case("note lfs-pointer", "model.pkl", pickled | {"/app/tests/a.py": "load('model.pkl')"}, real)
    model = {"/models/m/config.json": "{}", "/models/m/model.safetensors": pointer}
    yield Case("fault lfs-pointer", "config.json needs", model, {"/models/m/model.safetensors": "real"})
    yield Case("note lfs-pointer", "safetensors", model | {"/models/m/a.bin": "real"}, without(model))

    writes = "@app.post('/')\ndef add(): connect('notes.db').execute('insert into notes values (1)')"
    notes, as_user = {"/app/notes.db": "", "/app/app.py": writes}, {"user": "54321"}
    for sound in (
        writes.replace("insert into", "select"),
        writes.replace("@", ""),
        writes.replace("('n", "(getenv('A', 'n"),
    ):
        yield Case("fault read-only-database", "user 54321", notes, {"/app/app.py": sound}, as_user)

    tbe = {f"{SITE}/tbe/__init__.py": "import decorator"}
    yield Case("fault toolkit-python", "No module named decorator", tbe, {f"{SITE}/decorator.py": ""})
