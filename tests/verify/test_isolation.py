"""Each check sees the image as it is, and as the user that `docker run -u` would give."""

import re

import pytest
from support.images import docker, inside, make, unique

from imgkit import api

WHO = 'echo "$(id -u) $(id -g) $(id -G) $HOME"'
# Whatever the order, the second of two that met would fail.
TRACES = ["mkdir /tmp/made", "mkdir /dev/shm/made", "mkdir /opt/a/b/made", "rm /opt/a/b/old"]
SETUP = """
mkdir -p /opt/a/b; echo old > /opt/a/b/old
echo root:x:0:0::/root:/bin/sh > /etc/passwd; echo app:x:1234:77::/home/app:/bin/sh >> /etc/passwd
echo extra:x:88:app >> /etc/group
"""


@pytest.fixture(scope="module", params=["python", "tiny"])
def image(request, workshop):
    steps = [{"run": SETUP}, {"file": {"from": "recipe.yaml", "to": "/opt/embedded"}}]
    return make(workshop, base=request.getfixturevalue(request.param), steps=steps)


def failures(report):
    return {each.name: each.misses[0].observed for each in report.results if each.status != "passed"}


@pytest.mark.store
def test_no_check_sees_what_another_left(project, image):
    checks = [{"command": each, "name": f"{each} {turn}"} for each in TRACES for turn in (1, 2)]
    checks += [
        {"command": "echo new > /opt/embedded; touch /opt/new"},
        {"command": "sleep 0.2; test -e /opt/new", "name": "command after command"},
        {"file": "/opt/new", "name": "file after command"},
        {"file": "/opt/a/b/old"},
    ]
    report = api.verify(project.load(base=image, checks=checks), image)
    assert failures(report) == {"command after command": "1", "file after command": "absent"}


def test_no_check_meets_the_daemon_of_another(project, image):
    start = "(setsid sh -c 'printf daemon > /proc/$$/comm; sleep 99; :' > /dev/null 2>&1 &)"
    script = f"if grep -qs ^daemon /proc/[0-9]*/comm; then exit 1; fi; {start}; sleep 0.2"
    checks = [{"command": script, "name": str(number)} for number in range(3)]
    assert not failures(api.verify(project.load(base=image, checks=checks), image))


def test_no_check_sees_what_another_left_in_a_volume(project, image):
    with_volume = f"imgkit/{unique()}"
    docker("build", "-t", with_volume, "-", input=f"FROM {image}\nVOLUME /opt/a\n")
    checks = [{"command": "rm /opt/a/b/old", "name": str(number)} for number in range(2)]
    assert not failures(api.verify(project.load(base=image, checks=checks), with_volume))


def test_no_check_meets_the_server_of_another(project, python):
    code = "import socket, time; server = socket.create_server(('', 8000)); time.sleep(0.5)"
    checks = [{"python": {"code": code}, "name": str(number)} for number in range(2)]
    assert not failures(api.verify(project.load(base=python, checks=checks), python))


@pytest.mark.parametrize(("script", "most"), [("echo {}", 1), ("mkdir -p $HOME/.cache; mktemp # {}", 9)])
@pytest.mark.slow
def test_checks_that_write_nothing_or_only_caches_need_few_containers(project, python, networks, script, most):
    recipe = project.load(base=python, checks=[{"command": script.format(number)} for number in range(20)])
    api.verify(project.load(name="unchecked", base=python), python)  # the rules remember their facts
    networks.clear()
    assert not failures(api.verify(recipe, python))
    assert len(networks) <= most


def test_a_uid_has_the_groups_and_home_that_docker_run_gives(project, image):
    image = make(project.folder, base=image, user="4321:4321")
    real = {uid: inside(image, "sh", "-c", WHO, flags=["-u", str(uid)]).strip() for uid in (0, 1234, 999)}
    assert real[1234] == "1234 77 77 88 /home/app"
    checks = [{"command": {"run": WHO, "stdout": f"^{re.escape(who)}$"}, "uid": uid} for uid, who in real.items()]
    assert not failures(api.verify(project.load(base=image, checks=checks), image))
