import shutil

import pytest
from support.images import docker, make, observed, results
from support.project import ROOT

RECIPE = "ascend-libtorch:rehearsal"
SOURCE = ROOT / "recipes/ascend-libtorch/rehearsal/pytorch"


@pytest.fixture(scope="module")
def built(rehearsal):
    return rehearsal("ascend-libtorch").tags[0]


def test_the_rehearsal_reads_hccl_in_both_layouts_and_is_sound(project, rehearsal, built):
    seen = {
        each.name: [one.observed for one in each.comparisons] for each in rehearsal("ascend-libtorch").report.results
    }
    assert "9.0.0" in seen["HCCL is new enough"]
    assert "8.1.RC1" in seen["HCCL is read from the layout before CANN 8.5"]
    assert "No faults." in project.run("inspect", built).out


def test_the_real_wheels_library_fails_for_the_right_reasons(project, built, torch_npu):
    copy = {"stage": "wheel", "from": "/opt/npu/torch_npu/lib/libtorch_npu.so", "to": "/opt/libtorch_npu/lib/"}
    image = make(project.folder, base=built, stages={"wheel": {"base": torch_npu}}, steps=[{"copy": copy}])
    project.recipe(extends=RECIPE, drop={"checks": ["a consumer compiles and links as another user"]})
    found = results(project.run("verify", "app", "--image", image, "--json", code=1).json)
    seen = {each["subject"]: each for each in found["the library has HCCL and no Python"]["comparisons"]}
    assert [name for name, each in seen.items() if each["ok"]][1:] == [
        "exports c10d_npu::ProcessGroupHCCL::allreduce",
        "needs libhccl.so",
    ]
    assert seen["exports torch_npu::finalize_npu"]["observed"] == "absent"
    assert seen["needs libtorch_python.so"]["observed"] == "libtorch_python.so"
    assert seen["imports Py*"]["observed"].startswith("Py")


def test_without_the_patch_a_consumer_does_not_compile(project, debian, built):
    project.recipe(extends=RECIPE, drop={"patches": ["install-logging-headers"]})
    found = results(project.run("build", "app", "--base", debian, "--json", code=1).json[0]["report"])
    assert "LogContext.h: No such file" in found["a consumer compiles and links as another user"]["output"]


def test_a_source_without_hccl_in_libtorch_stops_before_the_long_build(project, debian, built):
    shutil.copytree(ROOT / "recipes/ascend-libtorch", "recipes/ascend-libtorch")
    project.write("recipes/ascend-libtorch/rehearsal/pytorch/torch_npu/csrc/distributed/CMakeLists.txt", b"# v7\r\n")
    said = project.run("build", RECIPE, "--base", debian, code=4).err
    assert "CMakeLists.txt has no BUILD_LIBTORCH" in said
    assert "compile libtorch_npu" not in said


def test_where_upstream_lists_the_headers_the_patch_is_already_applied(project):
    entry = '        "torch_npu/csrc/libs/*.h",\n'
    text = (SOURCE / "build_libtorch_npu.py").read_text().replace(entry, entry + entry.replace("libs", "logging"))
    tree = project.write("tree/build_libtorch_npu.py", text).parent
    [outcome] = project.run("patch", "check", "ascend-libtorch", "--tree", tree, "--json").json
    assert outcome["outcome"] == "already-applied"


def test_the_entrypoint_loads_cann_and_names_what_is_missing(built):
    start = ("run", "--rm", "--network", "none")
    done = docker(*start, "-e", "ASCEND_HOME_PATH=", built, "sh", "-c", "echo $ASCEND_HOME_PATH; exit 7", check=False)
    assert (done.returncode, done.stdout) == (7, "/usr/local/Ascend/cann-9.0.0\n")
    assert "--device /dev/davinci_manager" in done.stderr
    assert "--volume /usr/local/dcmi:/usr/local/dcmi:ro" in done.stderr
    hidden = docker(*start, "--tmpfs", "/usr/local/Ascend", built, "true", check=False)
    assert (hidden.returncode, "set_env.sh is missing" in hidden.stderr) == (69, True)


def test_a_torch_that_torch_npu_was_not_built_for_fails_and_an_unlisted_cann_warns(project, rehearsal, torch_npu):
    cann = "mkdir -p /cann/x86_64-linux; echo version=8.3.RC2 > /cann/x86_64-linux/ascend_toolkit_install.info"
    image = make(
        project.folder,
        base=rehearsal("rocm-vllm").tags[0],
        platform="ascend",
        env={"PYTHONPATH": "/opt/npu", "ASCEND_HOME_PATH": "/cann"},
        stages={"wheel": {"base": torch_npu}},
        steps=[{"copy": {"stage": "wheel", "from": "/opt/npu", "to": "/opt/npu"}}, {"run": cann}],
    )
    project.recipe(base=image, platform="ascend", checks=[{"platform": {"toolkit": ">=8.3", "load": False}}])
    result = results(project.run("verify", "app", "--image", image, "--json", code=1).json)["platform"]
    assert observed(result) == "2.6.0+debian | 8.3.RC2"
    assert [each["advisory"] for each in result["comparisons"] if not each["ok"]] == [False, True]
    faults = project.run("inspect", image, "--json", code=1).json["faults"]
    assert "torch under torch_npu 2.7.1.post4" in [
        each["subject"] for each in faults if each["kind"] == "torch-mismatch"
    ]
