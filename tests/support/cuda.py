"""A real CUDA toolkit from conda-forge, laid out as in NVIDIA's devel images."""

from support import downloads
from support.images import docker, make, unique

CUDA = "/usr/local/cuda"
_PACKAGES = ("cuda-nvcc-impl=13.0", "cuda-cuobjdump=13.0", "cuda-driver-dev_linux-64=13.0")


def make_cuda(folder, debian, **env):
    """Debian with g++, nvcc, the CUDA runtime and the driver's stub. The stub is on no search path."""
    prefix, toolkit = downloads.conda("nvcc", *_PACKAGES), f"imgkit/{unique()}"
    container = docker("create", debian, "true").strip()
    try:
        docker("cp", prefix, f"{container}:{CUDA}")
        docker("commit", container, toolkit)
    finally:
        docker("rm", container)
    script = f"""
    cd {CUDA}
    ln -s targets/x86_64-linux/include include
    ln -s targets/x86_64-linux/lib lib64
    echo {CUDA}/lib64 > /etc/ld.so.conf.d/cuda.conf
    ldconfig
    """
    steps = [{"apt": ["g++"]}, {"run": script}]
    return make(folder, base=toolkit, steps=steps, env={"PATH": f"{CUDA}/bin:$PATH", **env})
