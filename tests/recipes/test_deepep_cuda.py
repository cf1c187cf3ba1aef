"""The guard, the collective check, inspect, diff and blame, on real NCCL wheels; the link, on real nvcc."""

import functools
import shutil

import pytest
from support.cuda import CUDA, make_cuda
from support.images import inside, make, observed, results
from support.project import ROOT

from imgkit import api

pytestmark = pytest.mark.older_store

RECIPE = "deepep-cuda:rehearsal"
NCCL = "/opt/venv/lib/python3.13/site-packages/nvidia/nccl"
SUPPRESSED = ("-e", "EP_SUPPRESS_NCCL_CHECK=1")


@pytest.fixture(scope="module")
def built(rehearsal):
    return rehearsal("deepep-cuda").tags[0]


@pytest.fixture(scope="module")
def downgraded(built, workshop):
    return functools.cache(
        lambda version: make(workshop, base=built, steps=[{"pip": [f"nvidia-nccl-cu13=={version}"]}])
    )


@pytest.fixture(scope="module")
def cuda(debian, workshop):
    """Its links keep unused libraries, as GCC's do unless a distribution, such as Debian, changes that."""
    return make_cuda(workshop, debian, LDFLAGS="-Wl,--no-as-needed")


def edit(project, name, old, new):
    """Changes a file in the project's own copy of the recipe."""
    folder = project.folder / "recipes/deepep-cuda"
    shutil.copytree(ROOT / "recipes/deepep-cuda", folder)
    text = (folder / name).read_text()
    assert text.count(old) == 1
    (folder / name).write_text(text.replace(old, new))


def imported(image, *options, before="", flags=()):
    code = f"{before}\nimport deep_ep; print('IMPORTED'.lower())"
    done = inside(image, "python3", *options, "-c", code, flags=flags, check=False)
    return done.stdout + done.stderr


def test_the_nccl_of_the_build_passes(project, rehearsal, built):
    report = rehearsal("deepep-cuda").report
    assert [(copy.version, copy.path) for copy in report.stack.collectives] == [("2.30.7", f"{NCCL}/lib/libnccl.so.2")]
    assert imported(built, "-O") == "imported\n"
    assert "No faults." in project.run("inspect", built).out


def test_2_28_9_gives_the_undefined_symbol_unguarded_and_our_message_guarded(downgraded):
    image = downgraded("2.28.9")
    assert "undefined symbol: ncclGetLsaDevicePointer" in imported(image, flags=SUPPRESSED)
    for options in ((), ("-O",)):
        said = imported(image, *options)
        assert f"built against NCCL 2.30.7. The loaded NCCL 2.28.9 ({NCCL}/lib/libnccl.so.2) is older" in said
        assert "pip install --no-deps nvidia-nccl-cu13==2.30.7" in said
        assert "undefined symbol" not in said


@pytest.mark.slow
def test_2_29_7_lacks_no_symbol_and_is_caught_by_the_guard_and_by_verify(project, downgraded):
    image = downgraded("2.29.7")
    assert imported(image, flags=SUPPRESSED) == "imported\n"
    assert "The loaded NCCL 2.29.7" in imported(image)
    found = results(project.run("verify", RECIPE, "--image", image, "--json", code=1).json)
    assert found["the extension's symbols resolve"]["status"] == "passed"
    assert observed(found["NCCL is that of the build"]) == "2.29.7 | 2.29.7"


def test_a_later_step_that_downgrades_nccl_stops_the_build_there(project, debian, built):
    project.recipe(extends=RECIPE, steps=[{"pip": ["nvidia-nccl-cu13==2.29.7"]}, {"run": "true"}])
    said = project.run("build", "app", "--base", debian, code=4).err
    assert "step 'pip nvidia-nccl-cu13==2.29.7' failed" in said
    assert "keeps the installer to nvidia-nccl-cu13==2.30.7" in said


@pytest.mark.slow
def test_inspect_names_the_symbol_diff_the_downgrade_and_blame_the_step(built, downgraded):
    image = downgraded("2.28.9")
    [fault] = api.inspect(image).faults
    assert (fault.kind, fault.evidence) == ("missing-symbol", "undefined symbol: ncclGetLsaDevicePointer")
    first = api.diff(built, image)[0]
    assert (first.kind, first.name, first.text) == ("downgraded", "nccl", "2.30.7 -> 2.28.9")
    installed, changed = api.blame(image, "nccl")
    assert (installed.action, installed.version) == ("installed", "2.30.7")
    assert (changed.action, changed.version, changed.instruction) == (
        "downgraded",
        "2.28.9",
        "pip nvidia-nccl-cu13==2.28.9",
    )


@pytest.mark.parametrize(
    ("name", "old", "compiles"),
    [
        ("nccl_guard.py", "is older", False),
        ("recipe.yaml", "import runpy", False),
        ("recipe.yaml", "return EventHandle", False),
        ("recipe.yaml", "from .utils import nccl_guard", False),
        ("recipe.yaml", "nccl_guard.is_nccl", False),
        ("recipe.yaml", "nccl_guard.check", False),
        ("recipe.yaml", "TIMEOUT_SECS 1000", True),
    ],
)
def test_only_a_patch_to_the_kernels_changes_what_comes_before_the_compile(project, name, old, compiles):
    before = api.render(api.load("deepep-cuda")).partition("setup.py build_ext")
    edit(project, name, old, old + "0")
    after = api.render(api.load("deepep-cuda")).partition("setup.py build_ext")
    assert (before[0] != after[0]) == compiles
    assert before[2] != after[2]


@pytest.mark.slow
def test_the_python_patches_are_verified_in_the_installed_package(project, built):
    script = f"cd {NCCL}/../../deep_ep; for file in __init__ utils/__init__ utils/nccl_guard; do echo >> $file.py; done"
    image = make(project.folder, base=built, steps=[{"run": script}])
    found = results(project.run("verify", RECIPE, "--image", image, "--json", code=1).json)
    assert {name for name, each in found.items() if each["status"] == "failed"} == {
        "file /opt/DeepEP/deep_ep/utils/nccl_guard.py",
        "patch lazy-event-handle",
        "patch import-guard",
        "patch only-libnccl",
        "patch check-nccl-version",
    }


def recorded(version):
    return f"import sys, types; sys.modules['deep_ep.envs'] = types.SimpleNamespace({version})"


@pytest.mark.parametrize(
    ("before", "said"),
    [
        (recorded("built_nccl_version=22907"), "works with its own version only"),
        (recorded(""), "imported"),
        ("import ctypes; ctypes.CDLL = lambda name: None", "No NCCL is mapped"),
        (
            "import os; os.system('echo int a\\; | gcc -x c - -shared -o /tmp/libnccl-net.so')\n"
            "import ctypes; ctypes.CDLL('/tmp/libnccl-net.so')",
            "imported",
        ),
        (
            f"import os; os.system('echo int a\\; | gcc -x c - -shared -o {NCCL}/lib/libnccl.so.2')",
            f"{NCCL}/lib/libnccl.so.2 has no usable ncclGetVersion",
        ),
    ],
    ids=["newer", "no record", "none mapped", "a plugin", "no version function"],
)
def test_the_guards_other_cases(built, before, said):
    assert said in imported(built, "-W", "ignore", before=before)


def test_the_collective_check_tells_which_copy_loads_and_what_is_wrong_with_it(project, built):
    script = f"""
    mkdir /opt/old /opt/mute /opt/unloadable; cd /opt
    make() {{ gcc -x c - -x none -shared -Wl,-soname,libnccl.so.2 -Wl,--no-as-needed "$@"; }}
    echo 'int ncclGetVersion(int *v) {{ *v = 2804; return 0; }}' | make -o old/libnccl.so.2
    echo 'int a;' | make -o mute/libnccl.so.2
    echo 'int a;' | gcc -x c - -shared -o libgone.so
    echo 'char a[] = "NCCL version 2.19.3";' | make -L. -lgone -o unloadable/libnccl.so.2; rm libgone.so
    echo 'int a;' | gcc -x c - -shared -Wl,--no-as-needed,--disable-new-dtags,-rpath,{NCCL}/lib \\
        -L{NCCL}/lib -l:libnccl.so.2 -o with-rpath.so
    """
    image = make(project.folder, base=built, steps=[{"run": script}])

    def check(folder, **keys):
        return {"collective": {"library": "nccl", **keys}, "env": {"LD_LIBRARY_PATH": f"/opt/{folder}"}}

    cases = {
        "2.8.4": check("old", consumer="deep_ep", version=">=2.30"),
        "2.30.7": check("old", consumer="/opt/with-rpath.so", version="<2.30"),
        "has no version symbol ncclGetVersion": check("mute", consumer="deep_ep"),
        "cannot be loaded: libgone.so": check("unloadable", consumer="deep_ep"),
        "its banner says 2.19.3": check("unloadable", consumer="deep_ep"),
        "no native file of json links it": check("none", consumer="json"),
        "none found": {"collective": "rccl"},
        f"{NCCL}/lib/libnccl.so.2": {"collective": "ixccl"},
    }
    project.recipe(base=image, checks=[each | {"name": name} for name, each in cases.items()])
    found = results(project.run("verify", "app", "--image", image, "--json", code=1).json)
    for expected in cases:
        assert found[expected]["status"] == "failed"
        assert observed(found[expected]).startswith(expected) or f" {expected}" in observed(found[expected])


def test_metadata_header_and_env_that_disagree_with_the_library(project, built):
    script = f"""
    sed -i 's/^#define NCCL_PATCH .*/#define NCCL_PATCH 1/' {NCCL}/include/nccl.h
    sed -i 's/^Version: .*/Version: 2.31.0/' {NCCL}/../../nvidia_nccl*/METADATA
    """
    image = make(project.folder, base=built, steps=[{"run": script}], env={"NCCL_VERSION": "2.27.3-1"})
    project.recipe(base=image, checks=[{"collective": "nccl"}])
    found = results(project.run("verify", "app", "--image", image, "--json", code=1).json)
    assert observed(found["collective nccl"]) == "2.31.0 | 2.30.1"
    faults = api.inspect(image).faults
    assert [each.kind for each in faults] == ["version-disagrees"] * 3
    assert faults[-1].subject == "ENV NCCL_VERSION"


@pytest.mark.large
def test_a_build_argument_turns_the_long_timeouts_on(project, debian, built):
    flags = ("--base", debian, "--build-arg", "DEEPEP_LONG_TIMEOUTS=1", "--tag", "imgkit/test-deepep", "--json")
    patient = project.run("build", RECIPE, *flags).json[0]["image"]
    code = "import deep_ep; print(deep_ep.EventHandle.timeout)"
    assert [inside(image, "python3", "-c", code) for image in (built, patient)] == ["100\n", "1000\n"]


@pytest.mark.large
def test_an_extension_from_real_nvcc_imports_without_a_driver(project, cuda):
    [compilers] = [
        each
        for each in project.run("show", "deepep-cuda", "--json").json["checks"]
        if each.get("name") == "kernels can be compiled at run time"
    ]
    project.recipe(extends=RECIPE, checks=[{"command": compilers["command"]}])
    [result] = project.run("build", "app", "--base", cuda, "--json").json
    seen = results(result["report"])["the extension's symbols resolve"]["comparisons"]
    [driver] = [each for each in seen if each["subject"] == "needs libcuda.so"]
    assert driver["observed"].startswith("not among") and "libcudart.so.13" in driver["observed"]
    assert ".sm_90.cubin" in inside(result["image"], "sh", "-c", f"cuobjdump --list-elf {NCCL}/../../deep_ep/_C*.so")


@pytest.mark.large
def test_without_as_needed_the_extension_lists_the_driver_and_fails(project, cuda):
    edit(project, "recipe.yaml", " -Wl,--as-needed", "")
    [result] = project.run("build", RECIPE, "--base", cuda, "--json", code=1).json
    found = results(result["report"])
    assert observed(found["the extension's symbols resolve"]) == "libcuda.so.1"
    assert "libcuda.so.1: cannot open shared object file" in str(found["python deep_ep"])


@pytest.mark.large
def test_without_the_drivers_stub_the_trial_link_stops_the_build_before_the_compile(project, cuda):
    step = "      - run: |\n          nccl="
    edit(project, "recipe.yaml", step, f"      - run: rm {CUDA}/lib64/stubs/libcuda.so\n{step}")
    said = project.run("build", RECIPE, "--base", cuda, code=4).err
    assert "cannot find -lcuda" in said
    assert "running build_ext" not in said
