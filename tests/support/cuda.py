"""A real CUDA toolkit from conda-forge, laid out as in NVIDIA's devel images."""

from support import downloads
from support.images import docker, make, unique

CUDA = "/usr/local/cuda"
_PACKAGES = ("cuda-nvcc-impl=13.0", "cuda-cuobjdump=13.0", "cuda-driver-dev_linux-64=13.0")


def toolkit():
    return downloads.conda("nvcc", *_PACKAGES)


def with_conda(name, base, prefix, packages):
    """An image with conda-forge's packages at `prefix`. `name` is that of their download."""
    made, image = downloads.conda(name, *packages), f"imgkit/{unique()}"
    container = docker("create", base, "true").strip()
    try:
        docker("cp", made, f"{container}:{prefix}")
        docker("commit", container, image)
    finally:
        docker("rm", container)
    return image


def make_cuda(folder, debian, **env):
    """Debian with g++, nvcc, the CUDA runtime and the driver's stub. The stub is on no search path."""
    toolkit = with_conda("nvcc", debian, CUDA, _PACKAGES)
    script = f"""
    cd {CUDA}
    ln -s targets/x86_64-linux/include include
    ln -s targets/x86_64-linux/lib lib64
    echo {CUDA}/lib64 > /etc/ld.so.conf.d/cuda.conf
    ldconfig
    """
    steps = [{"apt": ["g++"]}, {"run": script}]
    return make(folder, base=toolkit, steps=steps, env={"PATH": f"{CUDA}/bin:$PATH", **env})
