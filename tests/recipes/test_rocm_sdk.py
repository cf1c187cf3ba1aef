"""ROCm that comes by pip and has no /opt/rocm, and Debian's real RCCL and amd-smi."""

import pytest
from support.images import docker, inside, make, observed, results

from imgkit import api

pytestmark = pytest.mark.older_store

SDK, RCCL, TORCH = "the ROCm SDK is installed", "collective rccl for torch", "torch is built for ROCm"
STUBBED = "ROCm is chosen with a stubbed device"

# The folders, links and numbers of AMD's wheels for ROCm 10.1. Each library is one function.
LAY_OUT = """
cd "$({python} -c 'import site; print(site.getsitepackages()[0])')"
mkdir -p _rocm_sdk_core/.info _rocm_sdk_libraries/lib _rocm_sdk_devel/lib torch/lib
echo 10.1.0 > _rocm_sdk_core/.info/version
echo 'int ncclGetVersion(int *code) {{ *code = 23004; return 0; }}' |
  gcc -shared -fPIC -xc - -Wl,-soname,librccl.so.1 -o _rocm_sdk_libraries/lib/librccl.so.1
ln -s ../../_rocm_sdk_libraries/lib/librccl.so.1 _rocm_sdk_devel/lib/
echo 'int ncclGetVersion(int *); int ask(int *code) {{ return ncclGetVersion(code); }}' |
  gcc -shared -fPIC -xc - -L_rocm_sdk_devel/lib -l:librccl.so.1 -o torch/lib/libtorch_hip.so
printf '%s\\n' "__version__ = '2.13.0+rocm10.1.0'" "hip = '7.16.26385'" > torch/version.py
echo "class _C: _cuda_getArchFlags = lambda: 'gfx90a gfx942 gfx950'" > torch/__init__.py
ln -s "$PWD" /site
"""


def verify_rocm10(project, image, *flags, code=0):
    """The variant's own checks of the vendor's software, without those of vLLM."""
    parent = api.load("rocm-vllm:rocm10")
    drop = {
        "steps": [step.title for step in parent.steps],
        "checks": [check.title for check in parent.checks if check.title not in (SDK, RCCL, TORCH)],
        "hold": ["torch"],
    }
    project.recipe(extends="rocm-vllm:rocm10", drop=drop, trial={"skip": "It has no vLLM."})
    [result] = project.run("build", "app", "--base", image, "--tag", f"{image}-app", *flags, "--json", code=code).json
    return results(result["report"])


@pytest.fixture(scope="module")
def by_pip(python, workshop):
    steps = [{"run": LAY_OUT.format(python="python3")}, {"env": {"LD_LIBRARY_PATH": "/site/_rocm_sdk_devel/lib"}}]
    return make(workshop, base=python, steps=steps)


def test_the_rocm10_variant_passes_on_an_sdk_in_site_packages(project, by_pip):
    found = verify_rocm10(project, by_pip)
    assert found[SDK]["comparisons"][-1]["observed"] == "10.1.0"
    assert [each["observed"] for each in found[RCCL]["comparisons"]][1:] == ["2.30.4"]
    assert found[TORCH]["status"] == "passed"


def test_the_rocm10_variant_fails_on_another_releases_rocm(project, by_pip):
    found = verify_rocm10(project, by_pip, "--set", "vllm=0.33.0", code=1)
    assert (observed(found[SDK]), observed(found[TORCH])) == ("10.1.0", "7.16.26385")


@pytest.mark.parametrize(
    ("prefix", "env"),
    [
        ("/opt/venv", {}),
        ("/srv/app/.venv", {"VIRTUAL_ENV": "/srv/app/.venv"}),
    ],
)
def test_an_sdk_that_is_on_no_path_is_found_in_a_virtual_environment(project, python, prefix, env):
    script = f"python3 -m venv --without-pip {prefix}" + LAY_OUT.format(python=f"{prefix}/bin/python3")
    steps = [{"run": script}, {"env": {"PATH": f"{prefix}/bin:$PATH", **env}}]
    stack = api.inspect(make(project.folder, base=python, steps=steps)).stack
    assert (stack.platform, stack.toolkit) == ("rocm", {"ROCm": "10.1.0"})
    [copy] = stack.collectives
    assert copy.version == "2.30.4"
    assert copy.path.endswith("/site-packages/_rocm_sdk_libraries/lib/librccl.so.1")


@pytest.fixture(scope="module")
def debians(rehearsal, workshop):
    """The rehearsal with a real RCCL, and in place of PyPI's amdsmi one that loads and finds no driver."""
    steps = [
        {"apt": ["librccl1", "amd-smi"]},
        {"run": "python3 -m pip uninstall -y --break-system-packages amdsmi"},
        {"env": {"PYTHONPATH": "/usr/share/amd_smi"}},
    ]
    image = make(workshop, base=rehearsal("rocm-vllm").tags[0], steps=steps)
    yield image
    docker("rmi", image, check=False)


@pytest.mark.large
def test_a_real_rccl_tells_its_own_version_and_not_its_packages(project, debians):
    checks = [
        {"collective": {"library": "rccl", "version": "==2.13.4"}, "name": "exact"},
        {"collective": {"library": "rccl", "version": ">=2.27"}, "name": "too old"},
        {"collective": {"library": "rccl", "consumer": "torch"}, "name": "unused"},
    ]
    project.recipe(base=debians, platform="rocm", checks=checks)
    found = results(project.run("verify", "app", "--image", debians, "--json", code=1).json)
    assert found["exact"]["status"] == "passed"
    assert observed(found["too old"]) == "2.13.4"
    assert observed(found["unused"]) == "no native file of torch links it"
    assert not api.inspect(debians).faults


@pytest.mark.large
def test_a_real_rccl_is_found_in_the_sdks_folder_and_named_where_hip_is_gone(project, debians):
    move = """
    cd /usr/local/lib/python3*/dist-packages && mkdir -p _rocm_sdk_libraries/lib
    mv /usr/lib/*/librccl.so.1.0 _rocm_sdk_libraries/lib/librccl.so.1 && rm /usr/lib/*/librccl.so.1 && ldconfig
    """
    moved = make(project.folder, base=debians, steps=[{"run": move}])
    broken = make(project.folder, base=moved, steps=[{"run": "rm /usr/lib/*/libamdhip64.so*"}])
    project.recipe(base=debians, platform="rocm", checks=[{"collective": "rccl", "name": "rccl"}])
    sound = results(project.run("verify", "app", "--image", moved, "--json").json)["rccl"]["comparisons"]
    assert "/_rocm_sdk_libraries/lib/librccl.so.1" in sound[0]["observed"]
    assert sound[1]["observed"] == "2.13.4"
    found = results(project.run("verify", "app", "--image", broken, "--json", code=1).json)
    assert "libamdhip64.so.5: cannot open" in observed(found["rccl"])
    docker("rmi", broken, moved)


@pytest.mark.large
def test_the_rehearsal_passes_with_an_amdsmi_that_loads_and_finds_no_driver(project, debians):
    asked = inside(debians, "python3", "-c", "import amdsmi; amdsmi.amdsmi_init()", check=False)
    assert "AmdSmiLibraryException" in asked.stderr
    report = project.run("verify", "rocm-vllm:rehearsal", "--image", debians, "--json").json
    assert results(report)[STUBBED]["comparisons"][-1]["observed"] == "RocmPlatform, device type 'cuda'"
    stub = next(check for check in api.load("rocm-vllm").checks if check.title == STUBBED).test.stub.text()
    code = stub + "from vllm.platforms import current_platform as p; print(p.get_device_name(), p.get_device_uuid())"
    assert inside(debians, "python3", "-c", code).split()[-2:] == ["AMD_Instinct_MI300X", "stubbed-uuid"]
