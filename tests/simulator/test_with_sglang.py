"""SGLang from PyPI on the simulated GPU. It polls without rest, and gives up by killing all its processes."""

import shutil

import pytest
from support.images import make, unique
from support.project import program

from imgkit import api
from imgkit.util.files import BUILTIN_RECIPES

pytestmark = [pytest.mark.large, pytest.mark.older_store]
SERVE = ["python", "-m", "sglang.launch_server", "--model-path=/models/tiny", "--load-format=dummy", "--host=0.0.0.0"]
TOOLKIT = """ln -s /opt/env/lib/python3.12/site-packages/nvidia/cu13 /usr/local/cuda
cd /usr/local/cuda
ln -s lib lib64
ln -s libcudart.so.13 lib/libcudart.so"""


@pytest.fixture(scope="module")
def sglang(debian, workshop):
    """One of its requirements has no wheel for Debian's Python."""
    (folder := workshop / "recipes" / (name := unique())).mkdir(parents=True)
    shutil.copy(program("micromamba"), folder)
    steps = [
        {"apt": ["gcc", "g++", "libc6-dev", "libnuma1"]},
        {"copy": {"local": "micromamba", "to": "/usr/local/bin/"}},
        {"conda": ["python=3.12", "pip"]},
        {"pip": {"packages": ["sglang==0.5.23"], "installer": "uv"}},
    ]
    return make(workshop, name, base=debian, steps=steps, env={"PATH": "/opt/env/bin:$PATH"})


@pytest.mark.parametrize(
    ("script", "outcome", "said"),
    [
        (TOOLKIT, "ran", "port 30000"),
        ("true", "failed", "cuda_home is not None"),
        (f"{TOOLKIT}\nrm /opt/env/include/python3.12/Python.h", "failed", "Python.h"),
    ],
    ids=["sound", "no-toolkit", "no-python-h"],
)
def test_it_serves_or_fails_with_the_real_error(sglang, workshop, script, outcome, said):
    image = make(workshop, base=sglang, steps=[{"run": script}])
    mounts = [f"{BUILTIN_RECIPES}/_shared/tiny-llama:/models/tiny"]
    trial = api.try_image(image, SERVE, gpu="H100", mounts=mounts, timeout=900)
    assert (trial.outcome, said in trial.text + trial.log) == (outcome, True), trial
