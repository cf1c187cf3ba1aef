"""What rocm-vllm:source installs, from the real index. PyPI's torch stands in for ROCm's, and nothing is compiled."""

import re

import pytest
from support.images import docker, make, observed, results

from imgkit import api

pytestmark = pytest.mark.large

RECIPE = "rocm-vllm:source"
IMPORTS = "the server and the model registry import"
WITHOUT_ROCM = [
    {"rule": "wrong-vendor", "subject": "*", "why": "PyPI's torch is for CUDA."},
    {"rule": "missing-library", "subject": "*/mooncake/*", "why": "The vendor's base has ROCm's libraries."},
]


@pytest.fixture
def uncompiled(project, python):
    """Builds the variant for a release, and gives its report."""
    made = []

    def build(version, torch, *more):
        steps = [
            {"apt": ["python3-venv", "python3-dev", "g++"]},
            {"run": "python3 -m venv /opt/venv"},
            {"env": {"PATH": "/opt/venv/bin:$PATH"}},
            {"pip": [f"torch=={torch}", "torchvision"]},
            *more,
        ]
        made.append(make(project.folder, base=python, steps=steps))
        drop = {
            "steps": ["compile vLLM's kernels"],
            "checks": [check.title for check in api.load(RECIPE).checks if check.title != IMPORTS],
        }
        variables = {"vllm": version, "amdsmi_package": "amdsmi"}
        project.recipe(extends=RECIPE, base=made[0], vars=variables, drop=drop, accept=WITHOUT_ROCM)
        [result] = project.run("build", "app", "--tag", f"{made[0]}-vllm", "--json").json
        made.append(f"{made[0]}-vllm")
        return made, result["report"]

    yield build
    docker("rmi", *reversed(made), check=False)


def test_the_default_release_imports_its_server_and_models_without_a_device(project, uncompiled):
    images, report = uncompiled("0.32.0", "2.13.0")
    assert results(report)[IMPORTS]["status"] == "passed"
    assert report["stack"]["packages"]["cmake"].startswith("3.")
    lacking = " ".join(each["evidence"] for each in report["findings"] if "/mooncake/" in each["subject"])
    assert set(re.findall(r"lib[\w-]+(?=\.so)", lacking)) == {"libamdhip64", "libhsa-runtime64"}
    misspelt = ("--image", images[-1], "--set", "checked_models=LamaForCausalLM", "--json")
    found = results(project.run("verify", "app", *misspelt, code=1).json)
    assert "no architecture named LamaForCausalLM" in observed(found[IMPORTS])


def test_an_old_release_gets_the_transformers_of_its_day_and_fails_with_a_later_one(project, uncompiled):
    # The vendor's base has Python 3.12. No amd-quark of that day takes Debian's 3.13, and the check imports none.
    quark = [{"run": "mkdir /opt/quark"}, {"dist_info": {"name": "amd-quark", "version": "0.11", "path": "/opt/quark"}}]
    images, report = uncompiled("0.21.0", "2.10.0", *quark)
    assert results(report)[IMPORTS]["status"] == "passed"
    assert report["stack"]["packages"]["transformers"] == "5.8.1"
    images.append(make(project.folder, base=images[-1], steps=[{"pip": ["transformers==5.27.1"]}]))
    found = results(project.run("verify", "app", "--image", images[-1], "--json", code=1).json)
    assert "cannot import name 'PixtralRotaryEmbedding'" in observed(found[IMPORTS])
