"""Real torch and vLLM on the simulated GPU: the cuda-vllm image, and twins of it that one step has broken."""

import json
import shutil
from pathlib import Path

import pytest
from support.images import make

from imgkit import api
from imgkit.util.files import BUILTIN_RECIPES

pytestmark = [pytest.mark.large, pytest.mark.older_store]
TINY = BUILTIN_RECIPES / "_shared/tiny-llama"
SITE = "/opt/venv/lib/python3.13/site-packages"
SERVE = ["vllm", "serve", "/models/tiny", "--load-format=dummy"]
LLAMAS = {"8B": (4096, 14336, 32, 32), "70B": (8192, 28672, 80, 64)}


@pytest.fixture(scope="module")
def vllm(debian):
    [result] = api.build([api.load("cuda-vllm", base=debian)], api.BuildOptions(verify=False))
    assert not result.error, result.error
    return result.tags[0]


@pytest.fixture(scope="module")
def twin(vllm, workshop):
    return lambda script="true": make(workshop, base=vllm, steps=[{"run": script}], entrypoint=["env"], user="10001:0")


@pytest.fixture(scope="module")
def sound(twin):
    return twin()


def torch(*names):
    return ["python3", "/programs/with_torch.py", *names]


def tried(image, args, gpu="H100", model=TINY, **more):
    mounts = [f"{Path(__file__).parent / 'programs'}:/programs", f"{model}:/models/tiny"]
    return api.try_image(image, args, gpu=gpu, mounts=mounts, timeout=1800, **more)


def test_what_programs_do_with_torch_runs(sound):
    names = ("train", "attend", "forward", "with_triton", "with_nvrtc", "with_cute", "with_extension", "all_reduce")
    trial = tried(sound, torch(*names))
    assert trial.outcome == "ran", trial
    assert {"gcc", "ptxas", "nvcc"} <= trial.simulated[0].compiled.keys()


@pytest.mark.parametrize(
    ("args", "said"),
    [(torch("compare"), "computes none"), (torch("second_gpu"), "one GPU"), ([*SERVE, "-tp", "2"], "one GPU")],
    ids=["results", "second", "parallel"],
)
def test_what_needs_more_than_the_simulation_is_incomplete(sound, args, said):
    trial = tried(sound, args)
    assert (trial.outcome, said in trial.supply) == ("incomplete", True), trial


BROKEN = {
    "compiler": ("rm /usr/bin/gcc /usr/bin/cc", torch("with_triton"), {}, "Failed to find C compiler"),
    "python-h": ("rm /usr/include/python3*/Python.h", [*SERVE, "--enforce-eager"], {}, "Python.h"),
    "libc-headers": ("rm /usr/include/stdlib.h", torch("with_triton"), {}, "stdlib.h"),
    "ptxas": (f"rm {SITE}/triton/backends/nvidia/bin/ptxas*", torch("with_triton"), {}, "ptxas"),
    "ldconfig": ("rm /sbin/ldconfig", torch("with_triton"), {}, "ldconfig"),
    "cuda-headers": ("rm /usr/local/cuda/include/cuda_runtime.h", torch("with_flashinfer"), {}, "cuda_runtime.h"),
    "ninja": ("rm /opt/venv/bin/ninja", torch("with_flashinfer"), {}, "ninja"),
    "cudnn-part": (f"rm {SITE}/nvidia/cudnn/lib/libcudnn_graph.so.9", torch("convolve"), {}, "Cannot load symbol"),
    "nvrtc-builtins": ("rm /usr/local/cuda/lib/libnvrtc-builtins*", torch("with_nvrtc"), {}, "libnvrtc-builtins"),
    "cache": ("chmod 555 /home/vllm/.cache", torch("with_triton"), {}, "Permission denied"),
    "read-only": ("", torch("with_triton"), {"read_only": True, "tmpfs": ["/tmp"]}, "Read-only file system"),
    "nvcc": ("rm /usr/local/cuda", ["-u", "CUDA_HOME", *SERVE], {"gpu": "B200"}, "Could not find nvcc"),
    "option": ("", [*SERVE, "--max-modle-len=64"], {}, "--max-modle-len"),
    "no-kernel": ("", torch("add"), {"gpu": "V100"}, "no kernel image"),
    "old-driver": ("", torch("add"), {"driver": "550"}, "driver on your system is too old"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_image_fails_with_the_real_error(twin, sound, name):
    script, args, host, said = BROKEN[name]
    trial = tried(twin(script) if script else sound, args, **host)
    assert (trial.outcome, said in trial.cause + trial.log) == ("failed", True), trial


def llama(folder, size):
    model = shutil.copytree(TINY, folder / "llama")
    keys = ("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads")
    config = json.loads((model / "config.json").read_text()) | dict(zip(keys, LLAMAS[size], strict=True))
    config |= {"num_key_value_heads": 8, "head_dim": 128, "vocab_size": 128256}
    (model / "config.json").write_text(json.dumps(config))
    return model


def test_an_8b_model_is_served_in_little_host_memory(sound, tmp_path):
    trial = tried(sound, SERVE, model=llama(tmp_path, "8B"), memory="6GiB")
    assert (trial.outcome, trial.simulated[0].device_memory > 60 << 30) == ("ran", True), trial


def test_a_70b_model_does_not_fit(sound, tmp_path):
    trial = tried(sound, SERVE, model=llama(tmp_path, "70B"))
    assert (trial.outcome, "more memory than one H100" in trial.supply) == ("failed", True), trial
