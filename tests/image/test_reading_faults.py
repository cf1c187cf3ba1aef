"""Reading layers under a kill, a registry that goes away and a full disk: no verdict, nothing left, and a rerun."""

import random
import signal
from pathlib import Path

import pytest
from support.layers import Made
from support.project import finish
from support.roots import compiled
from support.servers import proxy
from support.stopping import stopping

from imgkit import api
from imgkit.registry.manifest import digest_of
from imgkit.util.errors import ReleaseError
from imgkit.util.files import state_folder

POINTS = {
    "with a library in $TMPDIR": ("mmap:mmap", 0),
    "before the first layer's facts have their name": ("pathlib:Path.replace", 0),
    "before the last layer's facts have theirs": ("pathlib:Path.replace", 1),
}


@pytest.fixture(autouse=True)
def _no_engine(project, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{project.folder}/none.sock")


@pytest.fixture(scope="module")
def broken():
    """Its fault is in the last file, in a library that is too large to be read in memory."""
    source = {"/app/main.py": random.Random(0).randbytes(200_000)}
    return Made(source, {"/opt/libneedy.so": compiled("", needs=("libabsent.so",)) + bytes(5 << 20)})


def faults(image):
    return [each.kind for each in api.inspect(image).faults]


def remembered(state):
    """Whether each file is a whole layer's."""
    return [not each.name.startswith(".") for each in state.glob("layers/*")]


@pytest.mark.parametrize("point", POINTS)
def test_after_a_kill_a_rerun_finds_the_fault_and_nothing_is_left(project, broken, point):
    image, spool = broken.write(Path("image")), project.folder / "tmp"
    spool.mkdir()
    env = {"TMPDIR": str(spool)}
    ran = finish(stopping(*POINTS[point], "inspect", image, env=env), -signal.SIGKILL)
    assert (ran.out, list(spool.iterdir())) == ("", [])
    assert (faults(image), remembered(state_folder())) == (["missing-library"], [True, True])


@pytest.mark.parametrize("part", [0, 0.5, 0.999])
def test_a_registry_that_hangs_up_in_a_layer_gives_no_answer_to_any_command(registry, broken, part):
    broken.push(f"{registry.host}/app:1")
    blob, is_cut = broken.packed[1], True

    def cut(request):
        # With no length given, only the digest tells that this is not all.
        if is_cut and request.path.endswith(digest_of(blob)):
            request.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + blob[: int(len(blob) * part)])
            return True
        return False

    with proxy(registry, cut) as host:
        image = f"{host}/app:1"
        commands = (
            api.inspect,
            api.size,
            api.fit,
            lambda each: api.blame(each, "/opt"),
            lambda each: api.diff(each, each),
        )
        for command in commands:
            with pytest.raises(ReleaseError, match="broke off after"):
                command(image)
        is_cut = False
        assert (faults(image), remembered(state_folder())) == (["missing-library"], [True, True])


@pytest.mark.parametrize("size", ["4k", "100k", "2m"])
def test_a_full_tmpdir_gives_no_verdict(project, broken, small_disk, size):
    image, disk = broken.write(Path("image")), small_disk(size)
    ran = project.run("inspect", image, env={"TMPDIR": str(disk)}, code=2)
    assert (ran.out, list(disk.iterdir())) == ("", [])
    assert ("No space left" in ran.err, "$TMPDIR" in ran.err, "Traceback" in ran.err) == (True, True, False), ran.err
    assert faults(image) == ["missing-library"]


def test_a_full_disk_under_the_remembered_layers_costs_only_time(broken, small_disk, monkeypatch):
    image = broken.write(Path("image"))
    monkeypatch.setenv("XDG_STATE_HOME", str(small_disk("100k")))
    assert faults(image) == faults(image) == ["missing-library"]
    assert all(remembered(state_folder())) and len(remembered(state_folder())) < 2
