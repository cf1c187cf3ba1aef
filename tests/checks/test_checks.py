"""Checks in a real container. test_judges.py has the cases of each kind that need none."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support.images import docker, make, observed, results, unique
from support.project import Project
from support.roots import compiled, wheel

from imgkit import api

SETUP = """
mkdir /opt/lib /opt/py; cd /opt/lib
echo 'int ncclGetVersion(int *v) { *v = 22703; return 0; }' | gcc -x c - -shared -o /usr/lib/libnccl.so.2
echo 'int gone(void); int _ZN2ns3runEi(void) { return gone(); }' | gcc -x c - -shared -o undefined.so
echo 'print("noise {"); value = 1' > /opt/py/noisy.py
echo text > /opt/plain; chmod 640 /opt/plain; chgrp 1 /opt/plain
"""

# A check, and what it must observe if it is to fail.
CASES = [
    ({"command": 'test "$FROM_ENTRYPOINT" = 1', "entrypoint": True}, None),
    ({"command": "cat /opt/plain", "uid": 1000}, "1"),
    ({"file": {"path": "/root/.profile", "absent": True}, "uid": 1000}, "Permission denied"),
    ({"file": {"path": "/opt/plain", "mode": "0640", "contains": "^text$", "executable": False}}, None),
    ({"package": {"name": "six", "version": ">=1.17"}}, "1.16.0"),
    ({"python": {"import": "noisy", "attributes": ["value"]}}, None),
    ({"python": {"source": "noisy", "attributes": ["value"]}}, None),
    ({"elf": {"path": "/opt/lib/undefined.so", "exports": ["ns::run(int)"]}}, "undefined: gone"),
    ({"collective": {"library": "nccl", "version": "2.27.3"}}, None),
    ({"platform": "cuda"}, "not installed"),
]


def verify_all(folder, image, cases, **keys):
    """One verification with every case, which also shows that no check harms another."""
    checks = [check | {"name": str(number)} for number, (check, _) in enumerate(cases)]
    project = Project(folder)
    name = project.recipe(name=unique(), base=image, checks=checks, **keys)
    return results(project.run("verify", name, "--image", image, "--json", code=1).json)


def assert_verdict(result, expected):
    assert result["status"] == ("failed" if expected else "passed"), result
    assert not expected or expected in observed(result)


@pytest.fixture(scope="module")
def verdicts(python, workshop):
    image = make(
        workshop,
        base=python,
        env={"PYTHONPATH": "/opt/py"},
        steps=[{"pip": ["six==1.16.0"]}, {"run": SETUP}],
        entrypoint=["env", "FROM_ENTRYPOINT=1"],
    )
    return verify_all(workshop, image, CASES, platform="cuda")


@pytest.mark.parametrize("number", range(len(CASES)), ids=lambda number: json.dumps(CASES[number][0])[:70])
def test_each_check(verdicts, number):
    assert_verdict(verdicts[str(number)], CASES[number][1])


def test_without_python_commands_files_libraries_and_packages_are_checked_as_the_images_user(project, tiny):
    files = wheel("six", "1.17.0") | {"/lib/liba.so": compiled("int f;")}
    files = {f"root{path}": each for path, each in files.items()}
    files["root/lib/libneedy.so"] = compiled("", needs=("libabsent.so",))
    steps = [{"run": "echo a > /own; chmod 700 /own; ln -s own /link"}, {"file": {"from": "root", "to": "/"}}]
    image = make(project.folder, base=tiny, user="1000", steps=steps, files=files, entrypoint=["vllm", "serve"])
    cases = [
        ({"command": {"run": "id -u", "stdout": "^1000$"}}, None),
        ({"command": "cat /own"}, "1"),
        ({"command": "sleep 999", "timeout": 1}, "timed out"),
        ({"file": {"path": "/link", "contains": "a"}}, None),
        ({"file": {"path": "/own", "executable": True}}, "0700"),
        ({"file": "/own/below"}, "absent"),
        ({"package": {"name": "six", "version": "1.17.0"}}, None),
        ({"package": {"name": "six", "absent": True}}, "six 1.17.0"),
        ({"package": "jwt"}, "not installed"),
        ({"elf": {"path": "/lib/liba.so", "exports": ["f"]}}, None),
        ({"elf": {"path": "/lib/libneedy.so", "resolves": True}}, "libabsent.so"),
        ({"python": {"import": "six"}}, "the image has no python3"),
    ]
    found = verify_all(project.folder, image, cases)
    for number, (_, expected) in enumerate(cases):
        assert_verdict(found[str(number)], expected)


def test_the_probe_runs_as_the_user_whatever_the_entrypoint_and_leaves_no_trace(project, python):
    steps = [{"file": {"from": "recipe.yaml", "to": "/root/private", "mode": "0600"}}]
    checks = [{"python": {"code": "import os; assert os.getuid() == 1000"}}]
    base = make(project.folder, base=python, entrypoint=["false", "serve"])
    project.recipe(base=base, user="1000", steps=steps, checks=checks, trial={"skip": "It always fails."})
    [result] = project.run("build", "app", "--json").json
    assert [each["status"] for each in result["report"]["results"]] == ["passed"] * 5
    assert not docker("ps", "-aq", "--filter", f"ancestor={result['image']}")


@pytest.mark.parametrize("image", ["tiny", "python"])
def test_checks_have_no_network_unless_one_is_named(project, request, networks, image):
    image = request.getfixturevalue(image)
    recipe = project.load(base=image, checks=[{"command": "test $(ls /sys/class/net) = lo"}])
    networks.clear()
    alone = api.verify(recipe, image).results[0]
    assert (alone.status, set(networks)) == ("passed", {"none"})
    networks.clear()
    api.verify(recipe, image, network="host")
    assert set(networks) == {"host"}


def test_an_entrypoint_that_cannot_start_fails_unasked(project, tiny):
    project.recipe(base=tiny, entrypoint="start", files={"start": '#!/bin/bash\nexec "$@"\n'})
    assert "/bin/bash is not a file of the image" in project.run("build", "app", code=1).out


def test_an_entrypoint_that_ignores_the_command_does_not_pass_it(project, tiny):
    project.recipe(base=tiny, entrypoint=["true"], checks=[{"command": "false", "entrypoint": True}])
    assert "the entrypoint ran the command" in project.run("build", "app", code=1).out


@pytest.fixture
def needs_a_gpu(project, tiny):
    return project.recipe(base=tiny, platform="rocm", checks=[{"command": "true", "device": True, "name": "gpu"}])


def test_a_device_check_is_skipped_and_never_passed(project, tiny, needs_a_gpu):
    report = project.run("verify", needs_a_gpu, "--image", tiny, "--json").json
    assert (report["device"], results(report)["gpu"]["status"]) == (False, "skipped")


@pytest.mark.parametrize(
    ("platform", "missing"),
    [("rocm", "/dev/kfd"), ("cuda", "/dev/nvidiactl"), ("ascend", "/usr/local/dcmi"), ("iluvatar", "/dev/iluvatar*")],
)
def test_device_without_the_hardware_fails_and_names_what_is_missing(project, tiny, platform, missing):
    assert not list(Path("/").glob(missing[1:])), "this test is for a host without that hardware"
    project.recipe(base=tiny, platform=platform)
    assert missing in project.run("verify", "app", "--image", tiny, "--device", code=1).out
    assert missing in project.run("run", "app", "--image", tiny, code=1).err
    assert not list(Path("/").glob(missing[1:])), "looking for it must not make it"


def test_device_and_run_attach_what_the_platform_names(project, tiny):
    driver = project.write("driver/version", "1.0").parent
    settings = {"devices": ["/dev/loop-contro[l]"], "mounts": [str(driver)], "shm_size": "1g"}
    project.write("platforms/acme.yaml", json.dumps({"run": settings}))
    script = f"test -c /dev/loop-control; df /dev/shm | grep -q 1048576; cat {driver}/version; ! touch {driver}/a"
    project.recipe(base=tiny, platform="acme", checks=[{"command": script, "device": True}])
    report = project.run("verify", "app", "--image", tiny, "--device", "--json").json
    assert (report["device"], report["results"][0]["status"]) == (True, "passed")
    ran = project.run(
        "run", "app", "--image", tiny, "--network", "none", "--", "sh", "-ec", script + "; exit 7", code=7
    )
    assert ran.out == "1.0"


def test_reports_for_people_and_machines_keep_text_as_text(project, tiny):
    hostile = "<script>alert(1)</script> & ]]>"
    checks = [
        {"command": {"run": r"printf '\033[2J<b>seen\001'", "stdout": "wanted"}, "name": hostile},
        {"command": "true"},
        {"command": "true", "device": True, "name": "gpu"},
    ]
    project.recipe(base=tiny, checks=checks)
    ran = project.run("build", "app", "--report", "r.json", "--junit", "r.xml", "--html", "r.html", code=1)
    assert "expected matches wanted" in ran.out
    assert "observed <b>seen" in ran.out
    assert "\x1b" not in ran.out
    assert json.loads(Path("r.json").read_text())["format"] == 1
    suite = ElementTree.parse("r.xml").find("testsuite")
    assert [suite.get(name) for name in ("tests", "failures", "skipped")] == ["5", "1", "1"]
    assert suite.find("testcase").get("name") == hostile
    page = Path("r.html").read_text()
    assert "&lt;script&gt;alert(1)" in page
    assert not [text for text in ("<script", "<b>seen", "src=", "href=") if text in page]
