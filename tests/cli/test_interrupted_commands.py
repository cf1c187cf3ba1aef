"""Whatever goes wrong: the right exit code, no container left, no half-written file, no tag, and a rerun succeeds."""

import os
import signal
from pathlib import Path

import pytest
from support.disks import MB, PAGE, leave_room
from support.engines import PrivateEngine
from support.images import docker, make, unique
from support.project import finish, run, until
from support.stopping import stopping

from imgkit import api
from imgkit.util.files import state_folder


def stalling(project, image, phase, gate):
    """A recipe whose build or verification runs `sleep GATE`. A unique number tells that process from all others."""
    wait = f"sleep ${{{{ gate }}}} # {unique()}"
    serve = ["sh", "-c", f"trap 'exit 0' TERM; {wait}\nhttpd -p 80; while :; do sleep 0.1; done"]
    check = {"service": {"args": serve, "port": 80, "ready": "/bin/sh"}} if phase == "service" else {"command": wait}
    part = {"steps": [{"run": wait}]} if phase == "build" else {"checks": [check]}
    return project.recipe(name=unique(), base=image, vars={"gate": gate}, **part)


@pytest.fixture
def gate():
    seconds = f"600.{int(unique()[1:], 16)}"
    yield seconds
    for pid in is_waiting(seconds):  # what a crashed engine left
        os.kill(pid, signal.SIGKILL)


def is_waiting(gate):
    rows = (line.split(None, 1) for line in run("ps", "-e", "-o", "pid=,args=").splitlines())
    return [int(pid) for pid, command in rows if command == f"sleep {gate}"]


def left_behind(child, gate):
    """The containers of that run: its probe's, or those of the classic builder."""
    listed = docker("ps", "-a", "--no-trunc", "--format", '{{.Label "imgkit.temporary"}} {{.Command}}')
    return f":{child.pid} " in listed or gate in listed


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
@pytest.mark.parametrize(
    ("phase", "image", "flags"),
    [
        ("build", "tiny", ["--builder", "classic"]),
        ("build", "tiny", []),
        ("build", "tiny", ["--jobs", "2"]),
        ("verify", "tiny", []),
        ("verify", "python", []),
        ("verify", "python", ["--jobs", "2"]),
    ],
)
@pytest.mark.slow
def test_an_interruption(project, engine, request, gate, number, phase, image, flags):
    name = stalling(project, request.getfixturevalue(image), phase, gate)
    child = project.start("build", name, "--report", "report.json", *flags)
    until(lambda: is_waiting(gate))
    assert left_behind(child, gate) or (phase == "build" and "classic" not in flags)
    child.send_signal(number)
    assert "Traceback" not in finish(child, 130).err
    until(lambda: not is_waiting(gate) and not left_behind(child, gate), 30)
    assert not engine.find(f"imgkit/{name}")
    assert not list(project.folder.glob("*report*"))
    project.run("build", name, "--set", "gate=0", *flags)


@pytest.fixture(scope="module")
def fragile(tiny):
    with PrivateEngine(disk="64m") as started:
        started.receive(tiny)
        yield started


@pytest.mark.parametrize(
    ("phase", "builder"),
    [
        ("build", "buildkit"),
        ("build", "classic"),
        ("verify", "buildkit"),
        pytest.param("service", "buildkit", marks=pytest.mark.slow),
    ],
)
@pytest.mark.slow
def test_an_engine_that_dies(project, tiny, fragile, gate, phase, builder):
    name = stalling(project, tiny, phase, gate)
    arguments = ("build", name, "--builder", builder, "--network", "host")
    child = project.start(*arguments, env=fragile.env)
    until(lambda: is_waiting(gate))
    fragile.crash()
    try:
        assert "lost the engine" in finish(child, 3).err
    finally:
        fragile.start()
    assert not fragile.docker("images", "-q", f"imgkit/{name}")
    project.run(*arguments, "--set", "gate=0", env=fragile.env)
    assert not fragile.docker("ps", "-aq", "--filter", "label=imgkit.temporary")


@pytest.mark.parametrize("builder", ["buildkit", "classic"])
@pytest.mark.parametrize("filler", ["step", "context"])
@pytest.mark.slow
def test_an_engine_with_a_full_disk(project, tiny, fragile, builder, filler):
    leave_room(fragile.disk, 40 * MB)
    project.write("src/large", bytes(100_000_000 if filler == "context" else 0))
    steps = [{"copy": {"local": "../../src", "to": "/app"}}, {"run": "dd if=/dev/zero of=/big bs=1M count=${{ size }}"}]
    name = project.recipe(name=unique(), base=tiny, vars={"size": "100"}, steps=steps)
    arguments = ("build", name, "--builder", builder, "--network", "host")
    assert "The engine's disk is full" in project.run(*arguments, env=fragile.env, code=4).err
    assert not fragile.docker("images", "-q", f"imgkit/{name}")
    leave_room(fragile.disk, 40 * MB)  # with no byte left, the engine could not even note what it prunes
    project.write("src/large", "small")
    project.run(*arguments, "--set", "size=1", env=fragile.env)


def test_a_full_disk_on_this_host_keeps_the_old_file(project, tiny, small_disk):
    small = small_disk("16k")
    (small / "report.json").write_text("old")
    (small / "filler").write_bytes(bytes(3 * PAGE))
    project.recipe(base=tiny, steps=[{"run": f"echo {unique()}"}])
    full = project.run("build", "app", env={"XDG_STATE_HOME": str(small / "state")}, code=2)
    assert "No space left" in full.err
    assert "No space left" in project.run("build", "app", "--report", small / "report.json", code=2).err
    assert [path.read_text() for path in small.glob("*report*")] == ["old"]
    (small / "filler").unlink()
    project.run("build", "app", "--report", small / "report.json")
    with Path("/dev/full").open("w") as device:
        assert "No space left" in project.run("render", "app", "--stdout", stdout=device, code=2).err


@pytest.mark.parametrize("image", ["tiny", "python"])
def test_a_hanging_check_ends_with_its_container(project, engine, request, gate, image):
    check = {"command": f"trap '' TERM; setsid sleep {gate} & sleep {gate}", "timeout": 1}
    name = project.recipe(name=unique(), base=request.getfixturevalue(image), checks=[check])
    assert "timed out after 1 s" in project.run("build", name, code=1).out
    assert not is_waiting(gate)
    assert not engine.find(f"imgkit/{name}")


@pytest.mark.slow
def test_a_kill_while_facts_are_remembered_changes_no_verdict(project, python):
    name = project.recipe(base=make(project.folder, base=python, cmd=["absent"]), checks=[{"file": "/bin"}])
    arguments = ("verify", name, "--image", api.load(name).base, "--strict")
    finish(stopping("pathlib:Path.replace", 2, *arguments), -signal.SIGKILL)
    assert sorted(each.name.startswith(".") for each in state_folder().glob("facts/*")) == [False, False, True]
    assert "absent" in project.run(*arguments, code=1).out
    assert not list(state_folder().glob("facts/.*"))
