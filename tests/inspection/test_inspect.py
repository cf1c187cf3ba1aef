from pathlib import Path

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from support.images import assert_read_alike, docker, make, results, unique

from imgkit import api

SITE = "$(python3 -c 'import sysconfig; print(sysconfig.get_path(\"purelib\"))')"
FIX = {"name": "fix-six", "package": "six", "file": "six.py", "find": "import sys", "insert_after": "FIXED = True"}
BREAKAGES = f"""
cd /usr/local/lib
echo 'int dep;' | gcc -x c - -shared -o libabsent.so
echo 'extern int dep; int f(void) {{ return dep; }}' | gcc -x c - -fPIC -shared -L. -labsent -o libneedy.so
echo 'int gone(void); int g(void) {{ return gone(); }}' | gcc -x c - -shared -o libundefined.so
head -c 2000 libabsent.so > libcut.so; rm libabsent.so
sed -i 's/^Version: .*/Version: dev/' {SITE}/iniconfig-*/METADATA
printf '#!/bin/sh\\r\\n' > /start; chmod +x /start
"""
UNIMPORTABLE = f"""
cd {SITE}
echo 'import ctypes; ctypes.CDLL("libcuda.so.1")' >> markupsafe/__init__.py
echo 'raise ValueError' >> six.py
mkdir ujson; echo 'import os; os.abort()' > ujson/__init__.py
"""


def no_deps(*packages, options=()):
    return {"pip": {"packages": list(packages), "no_deps": True, "options": list(options)}}


@pytest.fixture(scope="module")
def broken(python, workshop):
    steps = [
        no_deps("six==1.16.0", "pyjwt==2.10.1", "iniconfig", "nvidia-cuda-runtime-cu12==12.4.127"),
        {"patch": FIX},
        no_deps("six==1.17.0", "jwt==1.3.1", options=["--ignore-installed"]),
        {"run": BREAKAGES},
    ]
    return make(workshop, base=python, platform="rocm", steps=steps, entrypoint=["/start"])


def test_each_fault_comes_with_its_evidence_and_its_cure(project, broken):
    faults = project.run("inspect", broken, "--json", code=1).json["faults"]
    expected = {
        "missing-library": "needs libabsent.so",
        "missing-symbol": "undefined symbol: gone",
        "missing-module": "cryptography",
        "damaged-library": "libcut.so",
        "shared-file": "jwt and pyjwt",
        "duplicate-metadata": "six-1.17.0.dist-info",
        "invalid-version": "'dev'",
        "wrong-vendor": "nvidia-cuda-runtime-cu12",
        "entrypoint": "CRLF",
        "lost-patch": "patch fix-six",
    }
    assert sorted(each["kind"] for each in faults) == sorted(expected)
    shown = project.run("inspect", broken, code=1).out
    for each in faults:
        assert expected[each["kind"]] in f"{each['subject']} {each['evidence']}"
        assert each["cure"]
        assert each["cure"] in shown


@pytest.mark.store
@pytest.mark.slow
def test_its_layers_tell_the_same_in_the_engine_and_in_an_archive(project, broken):
    assert_read_alike(broken)
    docker("save", "--output", "broken.tar", broken)
    inside, outside = api.inspect(broken), api.inspect("broken.tar")
    assert (outside.faults, outside.libraries, outside.patches) == (inside.faults, inside.libraries, inside.patches)
    assert [each.kind for each in outside.notes if each not in inside.notes] == ["not-inspected"]


def test_an_entrypoint_that_cannot_start_is_found_without_python(project, tiny):
    script = "echo '#!/usr/bin/env bash' > /start; chmod +x /start; mkdir -p /usr/bin; ln /bin/env /usr/bin"
    image = make(project.folder, base=tiny, steps=[{"run": script}], entrypoint=["/start"])
    assert docker("run", "--rm", "--network", "none", image, check=False).returncode
    [fault] = project.run("inspect", image, "--json", code=1).json["faults"]
    assert "bash is not on" in fault["evidence"]


@pytest.mark.slow
def test_an_import_that_fails_is_a_fault_unless_it_lacks_only_a_driver(project, python):
    steps = [no_deps("markupsafe==3.0.2", "ujson==5.10.0", "six==1.17.0"), {"run": UNIMPORTABLE}]
    project.recipe(base=python, steps=steps, checks=[{"imports": {"except": ["ujson"]}}])
    image = make(project.folder, base=python, steps=steps)
    found = project.run("inspect", image, "--imports", "--json", code=1).json
    assert [(each["kind"], each["subject"]) for each in found["faults"]] == [("imports", "import ujson")]
    assert [each["subject"] for each in found["notes"]] == ["import markupsafe"]
    result = results(project.run("verify", "app", "--image", image, "--json", code=1).json)["imports"]
    assert {each["subject"]: each["advisory"] for each in result["comparisons"] if not each["ok"]} == {
        "markupsafe": True,
        "six": False,
    }


@pytest.mark.parametrize("image", ["tiny", "debian", "python"])
def test_a_sound_image_has_no_fault(project, request, image):
    assert "No faults." in project.run("inspect", request.getfixturevalue(image)).out


def test_the_image_runs_with_no_network_and_no_privileges(project, python, networks):
    report = "import os; s = open('/proc/self/status').read(); "
    report += (
        "ok = os.listdir('/sys/class/net') == ['lo'] and 'CapEff:\\t0000000000000002' in s and 'NoNewPrivs:\\t1' in s"
    )
    steps = [{"file": {"from": "check.pth", "to": "/usr/lib/python3/dist-packages/"}}]
    image = make(project.folder, base=python, steps=steps, files={"check.pth": report + "; ok or os._exit(9)\n"})
    assert docker("run", "--rm", "--network", "none", image, "python3", "-c", "", check=False).returncode == 9
    assert not api.inspect(image).faults
    assert networks == ["none"]


def test_the_bill_of_materials_is_valid_cyclonedx(project, broken):
    project.run("inspect", broken, "--sbom", "sbom.json", code=1)
    text = Path("sbom.json").read_text()
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(text) is None
    assert all(part in text for part in ("pkg:pypi/jwt@1.3.1", "pkg:deb/debian/libc6@", "/libneedy.so", '"fix-six"'))


@pytest.mark.slow
def test_diff_puts_downgrades_first_then_packages_patches_env_files_and_size(project, python):
    before = make(project.folder, base=python, steps=[no_deps("six==1.17.0")], env={"HF_TOKEN_FILE": "/a"})
    after = make(project.folder, base=python, steps=[no_deps("six==1.16.0", "iniconfig==2.0.0"), {"patch": FIX}])
    changes = project.run("diff", before, after, "--json").json
    assert [(each["kind"], each["section"], each["name"]) for each in changes if each["section"] != "label"] == [
        ("downgraded", "package", "six"),
        ("added", "package", "iniconfig"),
        ("added", "patch", "fix-six"),
        ("removed", "env", "HF_TOKEN_FILE"),
        ("changed", "files", "/usr/share/imgkit"),
        ("changed", "files", "of changed packages"),
        ("changed", "size", "image"),
    ]
    assert project.run("diff", after, after).out == "The images are the same.\n"


@pytest.mark.slow
def test_blame_follows_a_package_through_an_image_with_no_intermediate_images(project, engine, python, docker_config):
    if engine.is_podman:
        pytest.skip("the image is made with BuildKit")
    lines = [
        "pip install six==1.17.0",
        "pip install six==1.16.0",
        f"echo >> {SITE}/six.py",
        "pip install iniconfig",
        f"site={SITE}; rm -r $site; mkdir $site",
    ]
    dockerfile = f"FROM {python}\nENV PIP_BREAK_SYSTEM_PACKAGES=1\n" + "".join(f"RUN {line}\n" for line in lines)
    name = unique()
    docker("build", "--network", "host", "-t", f"imgkit/{name}", "-", input=dockerfile)
    assert set(docker("history", "-q", f"imgkit/{name}").split()[1:6]) == {"<missing>"}  # as after a pull
    events = project.run("blame", f"imgkit/{name}", "Six", "--json").json
    assert [(each["action"], each["version"], each["instruction"]) for each in events] == [
        ("installed", "1.17.0", f"RUN {lines[0]}"),
        ("downgraded", "1.16.0", f"RUN {lines[1]}"),
        ("changed", "1.16.0", f"RUN {lines[2]}"),
        ("removed", None, f"RUN {lines[4]}"),
    ]
    assert "apt python3 python3-pip git" in project.run("blame", python, "git").out
