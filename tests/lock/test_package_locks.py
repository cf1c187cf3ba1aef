"""`lock --packages`, with real installers and an index on loopback."""

import json
import signal
from pathlib import Path

import pytest
from support.disks import MB, PAGE, leave_room
from support.images import docker, inside, make, observed, results, unique
from support.index import started
from support.project import finish, snapshot
from support.stopping import stopping

from imgkit import api
from imgkit.engine.buildkit.base_aliases import REPOSITORY as ALIASES
from imgkit.lock import lockfile
from imgkit.util.files import state_folder

LOCK = Path("images/app/lock.json")
CHECKED = {"checks": [{"command": "true"}]}


@pytest.fixture
def index(package_index):
    package_index.publish("web", "1.0", "core>=1,<3", "vendor")
    package_index.publish("core", "1.0")
    package_index.publish("tool", "1.0")
    package_index.publish("vendor", "9.0")
    return package_index


def lock(**options):
    pinned = api.lock([api.load("app")], **{"packages": True, **options})
    assert not [each.error for each in pinned if each.error]
    return {each.name: (each.state, each.pin) for each in pinned if each.step}


def build(**options):
    return api.build([api.load("app")], api.BuildOptions(tags=(), **options))[0]


def built(**options):
    result = build(**options)
    assert not result.error, result.error
    return result


def versions(image, *names, python="python3"):
    return inside(image, python, "-c", f"print(*(__import__(name).VERSION for name in {names}))").split()


@pytest.mark.slow
def test_a_lock_pins_dependencies_leaves_the_base_alone_and_moves_only_when_asked(project, python, index):
    index.publish("vendor", "1.0+rocm")
    base = make(project.folder.parent, base=python, steps=[{"pip": ["vendor==1.0+rocm"]}])
    steps = [{"pip": ["tool"]}, {"run": f"echo {unique()} > /slow"}, {"pip": ["web"]}]
    project.recipe(base=base, steps=steps, hold=["vendor", "web"], labels={"test": (own := unique())}, **CHECKED)
    assert lock() == dict.fromkeys(("tool", "web", "core"), ("pinned", "1.0"))

    index.publish("core", "2.0")
    first = built()
    assert versions(first.image, "core", "vendor") == ["1.0", "1.0+rocm"]
    assert [step.cached for step in first.report.steps[1:4]] == [True, True, False]
    [proof] = [each for each in first.report.results if each.name == "packages of pip web"]
    assert [(each.subject, each.observed) for each in proof.comparisons[1:]] == [("core", "1.0"), ("web", "1.0")]
    assert {state for state, _ in lock().values()} == {"kept"}

    assert " ".join(project.run("lock", "--update").out.split()) == "moved app core 1.0 -> 2.0 kept app 2 packages"
    second = built()
    assert versions(second.image, "core") == ["2.0"]
    assert [step.cached for step in second.report.steps[1:4]] == [True, True, False]
    assert api.verify(api.load("app"), first.image).passed
    older = results(project.run("verify", "app", "--image", first.image, "--locked", "--json", code=1).json)
    assert observed(older["packages of pip web"]) == "built with 1.0"
    assert not docker("images", "-q", "--filter", f"label=test={own}", "--filter", "label=imgkit.partial")


@pytest.mark.slow
def test_an_edited_step_keeps_the_pins_that_still_fit(project, python, index):
    project.recipe(base=python, steps=[{"pip": ["web"]}])
    lock()
    for name in ("core", "vendor"):
        index.publish(name, "10.0" if name == "vendor" else "2.0")
    project.recipe(base=python, steps=[{"pip": ["web", "tool"]}])
    kept = {"web": ("kept", "1.0"), "core": ("kept", "1.0"), "vendor": ("kept", "9.0")}
    assert lock(packages=None) == kept | {"tool": ("pinned", "1.0")}
    assert lock(update_packages=["Vendor"]) == kept | {"tool": ("kept", "1.0"), "vendor": ("moved", "10.0")}
    index.publish("web", "2.0", "core>=2")
    project.recipe(base=python, steps=[{"pip": ["web>=2"]}])
    after = lock()
    assert (after["core"], after["tool"]) == (("moved", "2.0"), ("removed", None))


@pytest.mark.slow
def test_a_changed_requirements_file_stops_the_build_until_it_is_locked(project, python, index, builder):
    steps = [{"file": {"from": "wanted.txt", "to": "/wanted.txt"}}, {"pip": {"requirements": ["/wanted.txt"]}}]
    project.recipe(base=python, steps=steps, files={"wanted.txt": "core\nvendor==9.0\n"}, **CHECKED)
    lock()
    assert lockfile.entry_of(api.load("app")).packages["amd64"][0].allowed == {"vendor": "==9.0"}
    project.write("recipes/app/wanted.txt", "core\ntool\n")
    error = build().error
    assert "it installed tool 1.0, and the lock has no such package" in error
    assert "it no longer installs vendor 9.0" in error
    assert lock() == {"core": ("kept", "1.0"), "tool": ("pinned", "1.0"), "vendor": ("removed", None)}
    built()


@pytest.mark.slow
def test_pip_in_a_script_is_locked_in_any_stage_and_folder_and_followed_through_a_copy(project, python, index):
    making = [
        {"run": "pip install --break-system-packages --target /out/lib core"},
        {"run": "pip wheel -w /out/wheels tool"},
    ]
    steps = [
        {"copy": {"stage": "make", "from": "/out", "to": "/opt"}},
        {"env": {"PYTHONPATH": "/opt/lib"}},
        {"run": "pip install --break-system-packages --no-index -f /opt/wheels tool"},
    ]
    project.recipe(base=python, stages={"make": {"steps": making}}, steps=steps, **CHECKED)
    assert lock() == {"core": ("pinned", "1.0"), "tool": ("pinned", "1.0")}
    for name in ("core", "tool"):
        index.publish(name, "2.0")
    assert versions(built().image, "core", "tool") == ["1.0", "1.0"]

    hidden = {"run": "p=pip; rm -r /opt/lib/core*; $p install --break-system-packages --target /opt/lib core"}
    project.recipe(base=python, stages={"make": {"steps": making}}, steps=[*steps, hidden], **CHECKED)
    [failed] = build().report.having("failed")
    assert [each.observed for each in failed.misses] == ["2.0, by a step that is not pinned"]
    project.recipe(base=python, stages={"make": {"steps": making}}, steps=[*steps, hidden | {"lock": True}], **CHECKED)
    lock(update_packages=["core"])
    built()


@pytest.mark.slow
def test_uv_and_a_steps_own_user_keep_to_the_pins(project, with_uv, index):
    steps = [
        {"run": "useradd --create-home app"},
        {"pip": {"packages": ["core"], "installer": "uv"}},
        {"pip": {"packages": ["tool"], "options": ["--user"]}, "user": "app"},
    ]
    project.recipe(base=with_uv, steps=steps, user="app", **CHECKED)
    assert set(lock()) == {"core", "tool"}
    for name in ("core", "tool"):
        index.publish(name, "2.0")
    assert versions(built().image, "core", "tool") == ["1.0", "1.0"]


@pytest.mark.slow
def test_a_step_that_cannot_be_resolved_leaves_the_lock_as_it_was(project, python, index):
    project.recipe(base=python, steps=[{"pip": ["core"]}])
    lock()
    before = LOCK.read_bytes()
    project.recipe(base=python, steps=[{"pip": ["core", "absent"]}])
    assert "No matching distribution found for absent" in project.run("lock", code=4).err
    assert LOCK.read_bytes() == before


POINTS = {
    "as its build starts": "imgkit.engine.buildkit.builder:_solve_request",
    "while pip runs": None,
    "with the image made": "imgkit.engine.container:Container.__enter__",
    "with a container of it": "imgkit.engine.container:Container.read",
    "while it asks for newer releases": "imgkit.build.package_index:offered",
    "before the new file has its name": "pathlib:Path.replace",
}


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT], ids=["SIGKILL", "Ctrl-C"])
@pytest.mark.parametrize("point", POINTS)
def test_a_stopped_lock_keeps_the_old_file_and_a_rerun_leaves_nothing(project, python, index, point, number):
    def left():
        images = docker("images", "-q", "--filter", f"label=test={own}", "--filter", "label=imgkit.partial").split()
        aliases = [each for each in docker("images", ALIASES).split() if each.endswith(f"_{child.pid}")]
        containers = docker("ps", "-aq", "--filter", f"label=test={own}").split()
        return [*images, *aliases, *containers, *state_folder().glob("partial/*"), *LOCK.parent.glob(".*")]

    def stall(request):
        child.send_signal(number)
        child.wait()

    project.recipe(base=python, steps=[{"pip": ["core"]}], labels={"test": (own := unique())})
    lock()
    before = LOCK.read_bytes()
    index.publish("core", "2.0")
    arguments = ("lock", "--packages", "--update")
    with pytest.MonkeyPatch.context() as patch:
        if target := POINTS[point]:
            # The note of the image is the first file to get its name.
            child = stopping(target, int(target.startswith("pathlib")), *arguments, number=number)
        else:
            patch.setattr(index, "answer", stall)
            child = project.start(*arguments)
        finish(child, 130 if number == signal.SIGINT else -number)
    assert LOCK.read_bytes() == before
    assert number == signal.SIGKILL or not left()
    assert lock() == {"core": ("kept", "1.0")}  # which makes no container
    assert not left()


@pytest.mark.slow
def test_a_full_disk_or_a_lost_index_keeps_the_old_file(project, python, index, small_disk, monkeypatch):
    images, state = small_disk(PAGE, project.folder / "images"), small_disk(MB)
    monkeypatch.setenv("XDG_STATE_HOME", str(state))
    project.recipe(base=python, steps=[{"pip": ["core"]}], labels={"test": (own := unique())})
    lock()
    before = snapshot(images)
    index.publish("core", "2.0")
    assert "lock.json: No space left" in project.run("lock", "--update", code=2).err
    assert snapshot(images) == before
    leave_room(images, MB)
    for room in (0, PAGE):  # for the log, and for the note of the image
        leave_room(state, room)
        assert "No space left" in project.run("lock", "--update", code=2).err
    leave_room(state, MB)
    with monkeypatch.context() as patch:
        patch.setattr(index, "answer", lambda request: None)
        assert "connection broken" in project.run("lock", "--update", code=4).err
    assert snapshot(images) == before
    assert not docker("images", "-q", "--filter", f"label=test={own}", "--filter", "label=imgkit.partial")
    assert lock(update=True) == {"core": ("moved", "2.0")}


@pytest.mark.slow
def test_plan_and_nightly_follow_a_private_index_and_with_locked_the_lock(
    project, python, index, registry, monkeypatch
):
    def reasons(*flags):
        ran = project.run("plan", "--to", registry.host, "--json", *flags, env={"DOCKER_HOST": "unix:///none"})
        return [reason for each in ran.json["include"] for reason in each["reasons"]]

    def night(**options):
        [outcome] = api.nightly([api.load("app")], registry.host, **options)
        assert not outcome.error, outcome.error
        return outcome

    with started() as private:
        private.login = "team:open-sesame"
        monkeypatch.setenv("PRIVATE", private.url.replace("//", f"//{private.login}@"))
        private.publish("ours", "1.0", "part<3")
        private.publish("part", "1.0")
        secrets = {"index": {"env": "PRIVATE", "as": "PIP_INDEX_URL"}}
        base = registry.publish(python, "python:1")
        project.recipe(base=base, secrets=secrets, steps=[{"pip": ["ours"], "secrets": ["index"]}], **CHECKED)
        lock()
        assert not [word for word in ("sesame", private.url.split("/")[2]) if word in LOCK.read_text()]
        night(locked=True)

        private.publish("part", "3.0")
        assert reasons() == []
        private.publish("part", "2.0")
        assert (reasons(), reasons("--locked")) == (["the package part has a newer release: 1.0 -> 2.0"], [])
        assert versions(night().report.image, "part") == ["2.0"]
        assert (reasons(), reasons("--locked")) == ([], ["the lock changed part from 2.0 to 1.0"])

        # No installer can take this one, which only an attempt shows.
        private.publish("part", "2.1", "absent")
        assert night().reasons == ("the package part has a newer release: 2.0 -> 2.1",)
        assert night().status == "unchanged"
        private.login = "team:changed"
        assert "has none of the packages of 'pip ours'" in project.run("plan", "--to", registry.host, code=5).err
    assert json.loads(LOCK.read_text())["variants"]["default"]["packages"]["amd64"][0]["versions"]["part"] == "1.0"
