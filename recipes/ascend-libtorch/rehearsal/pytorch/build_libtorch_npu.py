"""A miniature with the file names, header list and output of torch_npu's build script."""

import glob
import os
import shutil
import subprocess

OUTPUT = "libtorch_npu"


def copy_hpp():
    header_files = [
        "torch_npu/csrc/distributed/*.hpp",
        "torch_npu/csrc/libs/*.h",
    ]
    for path in (path for pattern in header_files for path in glob.glob(pattern)):
        copy = os.path.join(OUTPUT, "include", path)
        os.makedirs(os.path.dirname(copy), exist_ok=True)
        shutil.copy(path, copy)
        os.chmod(copy, 0o550)


def build():
    os.makedirs(f"{OUTPUT}/lib")
    abi = os.environ.get("_GLIBCXX_USE_CXX11_ABI", "0")
    flags = ["-std=c++17", "-shared", "-fPIC", "-I.", "-DBUILD_LIBTORCH", f"-D_GLIBCXX_USE_CXX11_ABI={abi}"]
    links = [f"-L{os.environ['ASCEND_HOME_PATH']}/lib64", "-Wl,--no-as-needed", "-lhccl", "-ltorch_cpu", "-lc10"]
    sources = glob.glob("torch_npu/csrc/*/*.cpp")
    subprocess.run(["g++", *flags, *sources, *links, "-o", f"{OUTPUT}/lib/libtorch_npu.so"], check=True)


build()
copy_hpp()
