import pytest
from support.images import assert_read_alike, make
from support.servers import Registry

pytestmark = pytest.mark.large


@pytest.fixture(scope="module")
def torch(python, workshop):
    return make(workshop, base=python, steps=[{"pip": ["torch==2.14.1"]}])


@pytest.fixture(scope="module")
def no_engine(tmp_path_factory):
    """With one state, so that the registry's 3 GB are read once."""
    return {"XDG_STATE_HOME": str(tmp_path_factory.mktemp("state")), "DOCKER_HOST": "unix:///nonexistent"}


@pytest.fixture(scope="module")
def published(torch, tmp_path_factory):
    registry = Registry(tmp_path_factory.mktemp("registry"))
    yield registry.publish(torch, "torch:2.14.1")
    registry.stop()


def test_a_plain_pip_install_torch_is_sound(project, torch):
    stack = project.run("inspect", torch, "--json").json["stack"]
    assert (stack["platform"], stack["torch"]["platform"]) == ("cuda", "cuda")
    assert [(each["version"], each["loads"]) for each in stack["collectives"]] == [
        ("2.30.7", "torch loads it, by RPATH")
    ]


def test_it_is_sound_from_a_registry_with_no_engine_too(project, published, no_engine):
    stack = project.run("inspect", published, "--json", env=no_engine).json["stack"]
    assert [(each["version"], each["loads"]) for each in stack["collectives"]] == [
        ("2.30.7", "torch loads it, by RPATH")
    ]


def test_its_layers_tell_what_the_probe_tells(torch):
    assert_read_alike(torch)


def test_the_platform_check_reads_a_real_cuda_torch(project, torch):
    checks = [
        {"platform": {"built_with": "==13.*", "archs": ["sm_90"]}},
        {"collective": {"library": "nccl", "version": "2.30.7"}},
    ]
    project.run("verify", project.recipe(base=torch, platform="cuda", checks=checks), "--image", torch)
    project.recipe(base=torch, platform="rocm", checks=[{"platform": {}}])
    assert "observed 2.14.1, built for cuda 13" in project.run("verify", "app", "--image", torch, code=1).out


def test_a_downgraded_nccl_under_torch_is_named_with_its_step(project, torch):
    image = make(
        project.folder, base=torch, steps=[{"pip": {"packages": ["nvidia-nccl-cu13==2.28.9"], "no_deps": True}}]
    )
    assert "undefined symbol: nccl" in project.run("inspect", image, code=1).out
    assert project.run("blame", image, "nccl", "--json").json[-1]["instruction"] == "pip nvidia-nccl-cu13==2.28.9"


def test_the_wheels_cudnn_behind_an_older_preloaded_one_is_named(project, torch):
    older = {"packages": ["nvidia-cudnn-cu13==9.13.0.50"], "no_deps": True, "options": ["--target=/opt/old"]}
    env = {"LD_PRELOAD": "/opt/old/nvidia/cudnn/lib/libcudnn.so.9"}
    image = make(project.folder, base=torch, steps=[{"pip": older}], env=env)
    [fault] = project.run("inspect", image, "--json", code=1).json["faults"]
    assert (fault["kind"], fault["subject"]) == ("shadowed-library", env["LD_PRELOAD"])
    assert "cudnnGetVersion gives 91300" in fault["evidence"]


def test_its_fit_is_told_from_a_registry_with_no_engine(project, published, no_engine):
    hosts = {("H100", "580"): 0, ("T4", "580"): 0, ("H100", "535"): 1, ("V100", "580"): 1}
    for (gpu, driver), code in hosts.items():
        flags = ("--gpu", gpu, "--driver", driver, "--json")
        found = project.run("fit", published, *flags, code=code, env=no_engine).json
        assert found["verdict"] == ("fits", "will-not-run")[code]
        assert {each["package"] for each in found["reasons"]} <= {"torch 2.14.1"}
