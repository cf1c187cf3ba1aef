"""Sound images of real wheels have no fault, even when every compiled package is imported."""

import pytest
from support.cuda import with_conda
from support.images import assert_read_alike, make

pytestmark = pytest.mark.large
VENV = {"PATH": "/opt/venv/bin:$PATH"}
CANN = "/usr/local/Ascend/ascend-toolkit/latest"
# CANN is in no registry. These stand-ins have all that the wheel asks of it, and link the driver as the real ones do.
STAND_IN_CANN = f"""
mkdir -p {CANN}/lib64 {CANN}/x86_64-linux {CANN}/opp {CANN}/runtime {CANN}/compiler
echo version=9.0.0 > {CANN}/x86_64-linux/ascend_toolkit_install.info
cd {CANN}/lib64
sp=/opt/conda/lib/python3.11/site-packages
links() {{ LD_LIBRARY_PATH=$PWD:/opt/conda/lib:$sp/torch/lib ldd -r $(find $sp/torch_npu -name '*.so'); }}
for name in $(links | awk '/not found/ {{print $1}}' | sort -u); do gcc -shared -xc /dev/null -o $name; done
links | awk '/undefined symbol/ && $3 !~ /^_?Py/ {{print "void " $3 "(void) {{}}"}}' | sort -u > /tmp/cann.c
gcc -shared -xc /dev/null -o /tmp/libascend_hal.so
gcc -shared -fPIC /tmp/cann.c -o libascendcl.so -Wl,--no-as-needed -L/tmp -lascend_hal
rm /tmp/libascend_hal.so
"""


def inspected(project, image):
    found = project.run("inspect", image, "--imports", "--json").json
    assert found["faults"] == []
    assert_read_alike(image)
    return found


def test_vllm_with_cuda_torch_and_transformers(project, python):
    steps = [{"apt": ["python3-venv", "python3-dev"]}, {"run": "python3 -m venv /opt/venv"}, {"env": VENV}]
    found = inspected(project, make(project.folder, base=python, steps=[*steps, {"pip": ["vllm==0.35.0"]}]))
    assert {"torch", "transformers", "triton", "numba"} <= found["stack"]["packages"].keys()


def test_the_real_torch_npu_without_its_hosts_driver(project, python):
    base = with_conda("torch-cpu", python, "/opt/conda", ["python=3.11", "pytorch-cpu=2.7.1", "pyyaml", "pip"])
    env = {"PATH": "/opt/conda/bin:$PATH", "LD_LIBRARY_PATH": f"{CANN}/lib64", "ASCEND_HOME_PATH": CANN}
    steps = [{"env": env}, {"pip": {"packages": ["torch-npu==2.7.1.post4"], "no_deps": True}}, {"run": STAND_IN_CANN}]
    found = inspected(project, make(project.folder, base=base, platform="ascend", steps=steps))
    unproven = {each["subject"]: each["evidence"] for each in found["notes"] if each["kind"] == "imports"}
    assert "libascend_hal.so" in unproven["import torch_npu"]


@pytest.mark.parametrize("name", ["ascend-libtorch", "deepep-cuda", "iluvatar-bi100", "rocm-vllm"])
def test_a_rehearsal(project, rehearsal, name):
    inspected(project, rehearsal(name).tags[0])
