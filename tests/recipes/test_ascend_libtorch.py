import re
import shutil

import pytest
from support.images import docker, inside, make, observed, results
from support.project import ROOT

from imgkit import api
from imgkit.facts.vendor import Torch, compare_companion

pytestmark = pytest.mark.older_store

RECIPE = "ascend-libtorch:rehearsal"
SOURCE = ROOT / "recipes/ascend-libtorch/rehearsal/pytorch"


@pytest.fixture(scope="module")
def built(rehearsal):
    return rehearsal("ascend-libtorch").tags[0]


@pytest.mark.slow
def test_the_rehearsal_reads_hccl_in_both_layouts_and_is_sound(project, rehearsal, built):
    seen = {
        each.name: [one.observed for one in each.comparisons] for each in rehearsal("ascend-libtorch").report.results
    }
    assert "9.0.0" in seen["HCCL is new enough"]
    assert "8.1.RC1" in seen["HCCL is read from the layout before CANN 8.5"]
    assert "No faults." in project.run("inspect", built).out


@pytest.mark.slow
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


@pytest.mark.slow
def test_without_the_patch_a_consumer_does_not_compile(project, debian, built):
    project.recipe(extends=RECIPE, drop={"patches": ["install-logging-headers"]})
    found = results(project.run("build", "app", "--base", debian, "--json", code=1).json[0]["report"])
    assert "LogContext.h: No such file" in found["a consumer compiles and links as another user"]["output"]


@pytest.mark.slow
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


@pytest.mark.slow
def test_the_entrypoint_loads_cann_and_names_what_is_missing(built):
    start = ("run", "--rm", "--network", "none")
    done = docker(*start, "-e", "ASCEND_HOME_PATH=", built, "sh", "-c", "echo $ASCEND_HOME_PATH; exit 7", check=False)
    assert (done.returncode, done.stdout) == (7, "/usr/local/Ascend/cann-9.0.0\n")
    assert "--device /dev/davinci_manager" in done.stderr
    assert "--volume /usr/local/dcmi:/usr/local/dcmi:ro" in done.stderr
    hidden = docker(*start, "--tmpfs", "/usr/local/Ascend", built, "true", check=False)
    assert (hidden.returncode, "set_env.sh is missing" in hidden.stderr) == (69, True)


@pytest.mark.slow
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


@pytest.mark.parametrize(
    ("version", "cann", "listed"),
    [
        ("2.14.0", "9.2.0", "9.2.0"),
        ("2.13.0", "9.2.0", "9.2.0"),
        ("2.7.1.post11", "9.2.0", "9.2.0"),
        ("2.7.1.post11", "9.0.0", "9.2.0"),
        ("2.12.0", "9.1.0", "9.1.0"),
    ],
)
def test_a_torch_npu_is_paired_with_the_cann_that_the_vendor_lists(version, cann, listed):
    ascend = api.load("ascend-libtorch").platform
    torch = Torch(version.partition(".post")[0] + "+cpu", "ascend")
    _, pair = compare_companion(ascend, torch, {"torch-npu": version}, cann)
    assert (pair.expected, pair.ok) == (listed, cann == listed)


def with_real_headers(folder, built, python, torch, torch_npu):
    """The rehearsal, with the headers and libraries of the real wheels in place of Debian's and the miniature's."""
    options = ["--target=/wheels", "--python-version=3.11", "--only-binary=:all:", "--platform=manylinux_2_28_x86_64"]
    pip = {"packages": [f"torch=={torch}", f"torch-npu=={torch_npu}"], "no_deps": True, "options": options}
    wheels = {"base": python, "steps": [{"pip": pip}, {"run": "rm /wheels/torch/lib/*cuda*"}]}
    copies = [
        {"copy": {"stage": "wheels", "from": f"/wheels/{package}/{part}", "to": f"/opt/{home}/{part}"}}
        for package, home in (("torch", "torch"), ("torch_npu", "libtorch_npu"))
        for part in ("include", "lib")
    ]
    steps = [
        {"run": "rm -r /opt/torch /opt/libtorch_npu/include /opt/libtorch_npu/lib /usr/include/{ATen,c10,torch}"},
        *copies,
        {"copy": {"stage": "wheels", "from": "/wheels/torch_npu/version.py", "to": "/opt/libtorch_npu/version.py"}},
    ]
    return make(folder, base=built, stages={"wheels": wheels}, steps=steps)


@pytest.mark.large
@pytest.mark.parametrize(("target", "wheel"), [("ascend-libtorch", "2.7.1.post4"), ("ascend-libtorch:v26.1", "2.12.0")])
def test_the_example_compiles_against_the_real_headers_of_the_pinned_commit(project, built, python, target, wheel):
    pins = project.run("show", target, "--json").json["vars"]
    image = with_real_headers(project.folder, built, python, pins["torch"], wheel)
    assert f"git_version = '{pins['commit']}'" in inside(image, "cat", "/opt/libtorch_npu/version.py")

    # The wheel's library has all that the example calls but the two functions that only libtorch_npu has.
    build = "/opt/libtorch_npu/example/build.sh /tmp/consumer"
    said = inside(image, "sh", "-c", build, check=False).stderr
    missing = set(re.findall(r"undefined reference to `([\w:]+)", said))
    assert missing == {"torch_npu::init_npu", "torch_npu::finalize_npu"}, said

    unpatched = inside(
        image, "sh", "-c", f"rm -r /opt/libtorch_npu/include/torch_npu/csrc/logging; {build}", check=False
    )
    assert "LogContext.h: No such file" in unpatched.stderr
