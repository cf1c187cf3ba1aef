"""A disk fills under checks, a lock or a release: the error names it, no verdict or tag is left, and a rerun ends."""

import gc
import tempfile

import pytest
from support.disks import MB, PAGE, leave_room
from support.engines import PrivateEngine
from support.images import unique
from support.project import run
from support.servers import Registry
from support.signing import cosign

from imgkit import api
from imgkit.util.files import state_folder

SERVE = "trap 'exit 0' TERM; httpd -p 80 -h /www; while :; do sleep 0.1; done"
FILL = "dd if=/dev/zero of=/big bs=1M count=8"


def service(before=""):
    files = [{"from": "model", "to": "/www/"}]
    return {"service": {"args": ["sh", "-c", before + SERVE], "port": 80, "files": files, "requests": ["/model"]}}


# Each passes where there is room.
CHECKS = {
    "a service that dies of it": service(f"{FILL} || exit; "),
    "a command that hides why": {"command": f"{FILL} 2> /dev/null"},
    "a command that clears up": {"command": f"{FILL} || {{ rm /big; false; }}"},
}


@pytest.fixture(scope="module")
def _cramped(tiny):
    with PrivateEngine(disk="64m") as started:
        started.receive(tiny)
        yield started


@pytest.fixture
def cramped(_cramped, project, monkeypatch):
    """An engine with a small disk, which this test uses. No container may stay on it."""
    leave_room(_cramped.disk, 40 * MB)
    with monkeypatch.context() as patch:
        patch.setenv("DOCKER_HOST", _cramped.host)
        yield _cramped
    assert not _cramped.docker("ps", "-aq")


def assert_no_verdict(cramped, recipe, image, room):
    leave_room(cramped.disk, room)
    with pytest.raises(api.EngineError, match=r"(?is)no space left.*Free some"):
        api.verify(recipe, image)
    assert not list(state_folder().glob("reports/*/*"))
    leave_room(cramped.disk, 40 * MB)
    assert api.verify(recipe, image).passed


@pytest.mark.parametrize("check", CHECKS)
def test_a_check_that_fills_the_engines_disk(project, tiny, cramped, check):
    assert_no_verdict(cramped, project.load(base=tiny, checks=[CHECKS[check]], files={"model": "a"}), tiny, 4 * MB)


@pytest.mark.store
@pytest.mark.parametrize("room", [0, 1_500_000], ids=["for a container", "for its files"])
def test_a_service_that_finds_no_room(project, tiny, cramped, room):
    files = {"model": bytes(900_000), "more": bytes(900_000)}
    check = service()
    check["service"]["files"].append({"from": "more", "to": "/www/more"})
    assert_no_verdict(cramped, project.load(base=tiny, checks=[check], files=files), tiny, room)


def test_a_fault_beside_a_lack_of_room_is_a_verdict(project, tiny):
    recipe = project.load(base=tiny, checks=[{"command": "dd if=/dev/zero of=/dev/full"}, {"file": "/absent"}])
    assert len(api.verify(recipe, tiny).having("failed")) == 2


@pytest.mark.slow
def test_the_probe_and_a_lock_on_an_engines_full_disk(project, python, package_index, monkeypatch):
    package_index.publish("core", "1.0")
    with PrivateEngine(disk="2g") as cramped:
        cramped.receive(python)
        monkeypatch.setenv("DOCKER_HOST", cramped.host)
        for check in ("a command that hides why", "a command that clears up"):
            monkeypatch.setenv("XDG_STATE_HOME", str(project.folder / unique()))
            assert_no_verdict(cramped, project.load(base=python, checks=[CHECKS[check]]), python, 4 * MB)

        project.recipe(base=python, steps=[{"pip": ["core"]}])
        project.run("lock", "--packages")
        before = (lock := project.folder / "images/app/lock.json").read_bytes()
        package_index.publish("core", "2.0")
        for room in (0, 50_000, 200_000):
            leave_room(cramped.disk, room)
            ran = project.run("lock", "--update", code=None)
            assert (ran.code in (3, 4), "disk is full" in ran.err, lock.read_bytes()) == (True, True, before), ran.err
        leave_room(cramped.disk, 100 * MB)
        cramped.docker("image", "prune", "--force")  # BuildKit keeps, and does not name, an image whose export failed
        assert "1.0 -> 2.0" in project.run("lock", "--update").out
        assert (cramped.docker("ps", "-aq"), len(cramped.docker("images", "-q").split())) == ("", 1)


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.slow
def test_a_service_gets_no_tag_while_this_host_has_no_room(project, engine, tiny, small_disk, monkeypatch):
    """The image has no Python, so its layers are read through TMPDIR. The remembered facts are in the state folder."""
    monkeypatch.setenv("XDG_STATE_HOME", str(state := small_disk("1m")))
    name = project.recipe(name=unique(), base=tiny, checks=[service()], files={"model": "a"})
    api.build([api.load(name)], api.BuildOptions(verify=False, tags=()))
    with monkeypatch.context() as patch:
        patch.setattr(tempfile, "tempdir", str(scratch := small_disk(PAGE)))
        leave_room(scratch, 0)
        assert "$TMPDIR" in api.build([api.load(name)])[0].error
        gc.collect()  # closes the files that did not fit
    leave_room(state, 0)
    assert "No space left" in project.run("build", name, code=2).err
    assert (engine.find(f"imgkit/{name}"), list(state.glob("imgkit/reports/*/*"))) == (None, [])
    leave_room(state, MB)
    project.run("build", name)
    assert engine.find(f"imgkit/{name}")
    assert not list(state.rglob(".*"))


@pytest.mark.slow
def test_a_signed_index_of_an_engines_image_with_each_disk_full_in_turn(
    project, tiny, nightlies, cramped, small_disk, keys, tmp_path, monkeypatch
):
    def release(**options):
        images = (f"--image={each}" for each in ("imgkit/app", nightlies.images["arm64"]))
        flags = ("--version", "1.0", "--also", "latest", "--allow-skipped", "--sign", keys[0].private)
        return project.run("release", "app", "--to", f"{registry.host}/app", *flags, *images, **options)

    monkeypatch.setenv("XDG_STATE_HOME", str(state := small_disk("1m")))
    project.run("build", "app", "--base", tiny)
    storage, scratch = small_disk("100k", tmp_path / "registry/data"), small_disk("100k")
    registry = Registry(storage.parent)
    try:
        leave_room(state, 0)  # a release only reads there
        assert f"{registry.host} cannot write to app: its disk is full" in release(code=5).err
        leave_room(storage, 40 * MB)
        run("find", storage, "-type", "f", "-empty", "-delete")
        assert "$TMPDIR" in release(code=2, env={"TMPDIR": str(scratch)}).err
        assert not list(scratch.iterdir())
        assert [tag for tag in registry.tags("app") if not tag.startswith("candidate-")] == []
        leave_room(cramped.disk, 0)  # the image has been pushed, and the engine notes at most a name
        ran = release(code=None)
        assert ran.code == 0 or ("engine's disk is full" in ran.err and "1.0" not in registry.tags("app")), ran.err
        leave_room(cramped.disk, 40 * MB)
        release()
        cosign("verify", keys[0], f"{registry.host}/app:latest")
    finally:
        registry.stop()


@pytest.mark.store
@pytest.mark.slow
def test_a_blob_that_a_registry_cut_short_is_sent_again_or_named(project, engine, tiny, tmp_path):
    """Only the older store's push sends a blob again after a 500."""
    name = project.recipe(name=unique(), base=tiny, checks=[{"file": "/bin"}])
    project.run("build", name)
    (folder := tmp_path / "registry").mkdir()
    registry = Registry(folder)
    try:
        registry.publish(tiny, "app:base")
        for link in folder.glob("data/**/_layers/*/*/link"):
            link.write_bytes(b"")
        release = ("release", name, "--to", f"{registry.host}/app", "--version", "1.0", "--allow-skipped")
        if engine.has_containerd_store():
            assert "its storage has a file cut short" in project.run(*release, code=5).err
            assert registry.tags("app") == ["base"]
            run("find", folder / "data", "-type", "f", "-empty", "-delete")
        project.run(*release)
        assert "1.0" in registry.tags("app")
    finally:
        registry.stop()


@pytest.mark.slow
def test_a_pull_onto_a_full_disk_does_not_blame_the_login(project, tiny, nightlies, cramped):
    leave_room(cramped.disk, 200_000)
    ran = project.run("verify", "app", "--image", nightlies.images["arm64"], "--pull", code=5)
    assert ("The engine's disk is full" in ran.err, "login" in ran.err) == (True, False), ran.err
