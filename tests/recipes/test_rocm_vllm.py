"""The fault and the cure, on real vLLM source. Only the GPU is pretended."""

import pytest
from support import downloads
from support.images import docker, inside, make, observed, results, unique
from support.project import ROOT, snapshot

from imgkit import api

RECIPE = "rocm-vllm:rehearsal"
STUBBED, NO_DEVICE = "ROCm is chosen with a stubbed device", "no crash without a device"
STUB = (ROOT / "recipes/rocm-vllm/checks/stub_device.py").read_text()

UNTRIED = {"skip": "The rehearsal cannot serve."}


@pytest.fixture(scope="module")
def built(rehearsal):
    return rehearsal("rocm-vllm").tags[0]


def test_the_recipe_gives_rocm_with_a_device_and_no_crash_without_one(project, rehearsal, built):
    seen = {each.name: each.comparisons[-1].observed for each in rehearsal("rocm-vllm").report.having("passed")}
    assert seen[STUBBED] == "RocmPlatform, device type 'cuda'"
    assert seen[NO_DEVICE].startswith("UnspecifiedPlatform")
    assert inside(built, "python3", "-c", "import vllm; print(vllm.__version__)").endswith("0.32.0+rocm723\n")
    assert "No faults." in project.run("inspect", built).out


@pytest.mark.large
@pytest.mark.parametrize(("version", "local"), [("0.21.0", "rocm722"), ("0.35.0", "rocm101")])
def test_one_var_rehearses_another_release(project, debian, built, version, local):
    flags = ("--base", debian, "--set", f"vllm={version}", "--tag", f"imgkit/{unique()}", "--json")
    [result] = project.run("build", RECIPE, *flags).json
    assert results(result["report"])[STUBBED]["comparisons"][-1]["observed"] == "RocmPlatform, device type 'cuda'"
    assert result["report"]["stack"]["packages"]["vllm"] == f"{version}+{local}"


@pytest.mark.parametrize(
    ("version", "kept", "fault"),
    [
        ("0.32.0", (), "UnspecifiedPlatform"),
        ("0.32.0", ("hip-fallback",), "KeyError"),
        ("0.21.0", ("hip-fallback", "broken-amdsmi"), "cannot import name 'current_platform'"),
    ],
)
@pytest.mark.slow
def test_each_patch_is_needed(project, debian, built, version, kept, fault):
    parent = api.load(RECIPE)
    drop = {
        "patches": [patch.name for patch in parent.patches if patch.name not in kept],
        "checks": [check.title for check in parent.checks if check.title != STUBBED],
    }
    project.recipe(extends=RECIPE, vars={"vllm": version}, drop=drop)
    [result] = project.run("build", "app", "--base", debian, "--json", code=1).json
    assert fault in observed(results(result["report"])[STUBBED])


@pytest.mark.parametrize(
    ("version", "outcomes"),
    [
        ("0.11.0", ["applied", "out-of-range", "applied", "applied", "out-of-range"]),
        ("0.21.0", ["applied"] * 5),
        ("0.32.0", ["applied", "out-of-range", "applied", "applied", "applied"]),
        ("0.35.0", ["applied", "out-of-range", "applied", "applied", "applied"]),
    ],
)
def test_patch_check_on_the_real_sdists(project, version, outcomes):
    tree = downloads.vllm(version)
    before = snapshot(tree / "vllm/platforms")
    found = project.run("patch", "check", "rocm-vllm", "--tree", tree, "--json").json
    assert [each["outcome"] for each in found] == outcomes
    assert snapshot(tree / "vllm/platforms") == before


def test_the_import_cycle_patch_can_be_turned_off(project):
    flags = ("--tree", downloads.vllm("0.21.0"), "--build-arg", "VLLM_PATCH_ROCM_WARNING_ONCE=0", "--json")
    assert project.run("patch", "check", "rocm-vllm", *flags).json[1]["outcome"] == "turned-off"


@pytest.mark.slow
def test_the_force_hook_is_opt_in_and_costs_a_start_nothing(built):
    forced = ("-e", "IMGKIT_FORCE_ROCM=1")
    assert inside(built, "python3", "-c", "import sys; print('torch' in sys.modules)", flags=forced) == "False\n"
    code = STUB + "torch.version.hip = None\nfrom vllm.platforms import current_platform as p; print(type(p).__name__)"
    chosen = [inside(built, "python3", "-c", code, flags=flags).split()[-1] for flags in ((), forced)]
    assert chosen == ["UnspecifiedPlatform", "RocmPlatform"]


def test_the_entrypoint_names_a_missing_device_or_group_before_it_starts_the_server(project, built):
    script = "printf '#!/bin/sh\\necho \"$@\"\\n' > /usr/local/bin/vllm"
    image = make(project.folder, base=built, steps=[{"run": script}])
    start = ("run", "--rm", "--network", "none")
    refused = docker(*start, image, "/model", check=False)
    assert (refused.returncode, refused.stdout) == (69, "")
    assert "/dev/kfd is missing. Add: --device /dev/kfd" in refused.stderr
    devices = ("--device", "/dev/loop-control:/dev/kfd", "--device", "/dev/null:/dev/dri/renderD128")
    assert "Add: --group-add" in docker(*start, *devices, "--user", "1000", image, "/model", check=False).stderr
    for arguments in (["/model"], ["serve", "/model"], ["vllm", "serve", "/model"]):
        assert docker(*start, *devices, image, *arguments, "--port", "1") == "serve /model --port 1\n"
    assert docker(*start, image, "echo", "other") == "other\n"


@pytest.mark.slow
def test_the_platform_check_catches_a_torch_for_another_vendor(project, built):
    project.recipe(
        base=built, trial=UNTRIED, platform="rocm", checks=[{"platform": {"archs": ["gfx942"], "devices": 1}}]
    )
    found = results(project.run("verify", "app", "--image", built, "--json", code=1).json)
    assert observed(found["platform"]) == "2.6.0+debian, built for cpu | none | 0"


@pytest.mark.slow
def test_the_all_reduce_really_runs_and_fails_without_devices(project, built):
    project.recipe(base=built, trial=UNTRIED, checks=[{"all_reduce": 3}])
    found = results(project.run("verify", "app", "--image", built, "--device", "--json").json)
    assert [(each["subject"], each["observed"]) for each in found["all-reduce"]["comparisons"]] == [
        ("sum over 3 ranks by gloo", "6")
    ]
    project.write("platforms/bare.yaml", "torch: {device: cuda, backend: nccl}")
    project.recipe(base=built, trial=UNTRIED, platform="bare", checks=[{"all_reduce": {}}])
    assert "observed 0" in project.run("verify", "app", "--image", built, "--device", code=1).out


@pytest.mark.slow
def test_inspect_finds_a_companion_that_was_built_for_another_torch(project, built):
    image = make(project.folder, base=built, steps=[{"pip": {"packages": ["torchaudio==2.8.0"], "no_deps": True}}])
    [fault] = [each for each in api.inspect(image).faults if each.kind == "torch-mismatch"]
    assert (fault.subject, fault.evidence) == ("torchaudio 2.8.0", "needs torch==2.8.0, and the image has 2.6.0+debian")
