"""Images in archives, layouts and a real registry, inspected with no engine."""

import gzip
import json
import signal
import threading
from pathlib import Path

import pytest
from support.layers import Made, index, layout, tar, write
from support.project import IMGKIT, finish, run
from support.roots import compiled, deb, link, wheel
from support.servers import proxy

from imgkit import api
from imgkit.image import reader
from imgkit.image.resolve import open_image
from imgkit.registry.client import Registries
from imgkit.registry.manifest import digest_of
from imgkit.registry.reference import Reference
from imgkit.util.errors import ReleaseError, UsageError
from imgkit.util.files import state_folder

SYSTEM = {"/etc/os-release": 'PRETTY_NAME="Some Linux"\n', **deb("zlib1g", "1.3", {})}


@pytest.fixture(autouse=True)
def _no_engine(project, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{project.folder}/none.sock")


@pytest.fixture(scope="module")
def broken():
    return Made(SYSTEM, {"/opt/libneedy.so": compiled("", needs=("libabsent.so",))})


def on_disk(name, data):
    Path(name).write_bytes(data)
    return name


def with_a_layer_twice(made):
    files = made.saved()
    [listed] = json.loads(files["manifest.json"])
    first = listed["Layers"][0]
    return files | {"real/layer.tar": files[first], first: link("../real/layer.tar")}


FORMS = {
    "layout": lambda made: made.write(Path("image")),
    "layout in a tar": lambda made: on_disk("image.tar", tar(layout(made))),
    "layout in a tar.gz": lambda made: on_disk("image.tar.gz", gzip.compress(tar(layout(made)))),
    "saved": lambda made: on_disk("image.tar", tar(made.saved())),
    "saved with a link": lambda made: on_disk("image.tar", tar(with_a_layer_twice(made))),
    "saved and gzipped": lambda made: on_disk("image.tgz", gzip.compress(tar(made.saved()))),
}


@pytest.mark.parametrize("form", FORMS)
def test_an_image_on_disk_is_inspected(broken, form):
    found = api.inspect(name := FORMS[form](broken))
    assert (found.image, found.stack.os, found.stack.system_packages) == (
        digest_of(broken.config),
        "Some Linux",
        {"zlib1g": "1.3"},
    )
    assert [(each.kind, each.subject) for each in found.faults] == [("missing-library", "/opt/libneedy.so")]
    assert [(each.number, each.instruction) for each in open_image(name).steps()] == [
        (1, "RUN step 1"),
        (2, "RUN step 2"),
    ]


@pytest.mark.parametrize("form", FORMS)
def test_an_archive_that_is_cut_anywhere_is_refused(broken, form):
    name = FORMS[form](broken)
    file = max(Path(name).glob("blobs/*/*"), key=lambda each: each.stat().st_size, default=Path(name))
    whole = file.read_bytes().rstrip(b"\0")
    for part in range(8):
        file.write_bytes(whole[: len(whole) * part // 8])
        with pytest.raises(UsageError, match="cannot read"):
            api.inspect(name)


def test_one_of_several_images_is_chosen_by_its_name():
    one, two = Made({"/1": ""}), Made({"/2": ""})
    folder = write(Path("both"), layout(old=one, new=two))
    assert open_image(f"{folder}:new").tree().names("/") == ["2"]
    for name, cause in ((folder, "several images"), (f"{folder}:newer", "no such image")):
        with pytest.raises(UsageError, match=f"{cause}; PATH:NAME chooses among old, new"):
            open_image(name)


def test_an_index_gives_the_architecture_that_is_asked_for_or_the_only_one_there(monkeypatch):
    monkeypatch.setattr("platform.machine", lambda: "x86_64")
    intel, arm = Made({"/intel": ""}), Made({"/arm": ""}, arch="arm64")
    folder = write(Path("image"), layout(arm, intel))
    assert [open_image(folder, arch=arch).image.arch for arch in (None, "arm64")] == ["amd64", "arm64"]
    Path(folder, "blobs", intel.manifest.digest.replace(":", "/")).unlink()
    assert open_image(folder).image.arch == "arm64"
    with pytest.raises(UsageError, match="no Linux image for amd64; --arch chooses among arm64"):
        open_image(folder, arch="amd64")
    with pytest.raises(UsageError, match="it is for arm64"):
        open_image(arm.write(Path("alone")), arch="amd64")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: "./absent", "is no file"),
        (lambda: "absent.tar", "is no file"),
        (lambda: ".", "no OCI layout"),
        (lambda: on_disk("text.tar", b"text"), "not a tar archive"),
        (lambda: on_disk("export.tar", tar(SYSTEM)), "`export` does not"),
        (lambda: write(Path("a"), {"index.json": b"[1]"}), "not valid"),
        (lambda: write(Path("a"), {"index.json": b'{"manifests": [{"digest": "sha256:../../x"}]}'}), "no digest"),
        (lambda: Made({}, Cmd="text").write(Path("a")), "wrong type"),
        (lambda: Made({}, Env=[1]).write(Path("a")), "not valid"),
        (lambda: Made(*[{}] * 501).write(Path("a")), "more than 500 layers"),
    ],
)
def test_what_is_no_image_is_refused_with_the_cause(make, cause):
    with pytest.raises(UsageError, match=cause):
        api.inspect(make())


def test_a_name_that_only_an_engine_can_have_is_never_asked_of_a_registry(project):
    with pytest.raises(UsageError, match="no registry is asked"):
        api.inspect("imgkit/app", source="registry")
    assert "no container engine answers" in project.run("inspect", "imgkit/app", code=3).err


def test_packages_are_found_without_python_and_what_is_unread_is_said():
    found = api.inspect(
        Made(wheel("six", "1.17.0", {"_six.cpython-312-x86_64-linux-gnu.so": compiled("")})).write(Path("a"))
    )
    assert (found.stack.python, found.stack.packages, found.faults) == ("", {"six": "1.17.0"}, ())
    [note] = found.notes
    assert note.kind == "not-inspected" and "where Python finds packages, given no python3" in note.evidence


@pytest.mark.parametrize(("banner", "notes"), [("NCCL version 2.27.3", []), ("none", ["collective-version"])])
def test_a_collective_library_that_was_only_read_has_its_own_note_only_if_its_version_is_unknown(banner, notes):
    library = compiled(f'const char banner[] = "{banner}";', "libnccl.so.2")
    found = api.inspect(Made({"/usr/lib/libnccl.so.2": library}).write(Path("a")))
    assert [each.kind for each in found.notes] == ["not-inspected", *notes]


def test_a_damaged_library_is_a_fault():
    found = api.inspect(Made({"/opt/libcut.so": compiled("int f;")[:2000]}).write(Path("a")))
    assert [each.kind for each in found.faults] == ["damaged-library"]


def test_an_image_of_an_index_in_a_registry_is_inspected_with_no_engine(project, protected_registry, broken):
    name, arm = f"{protected_registry.host}/app:1", Made(SYSTEM, arch="arm64")
    for each in (broken, arm):
        each.push(name)
    Registries().put_manifest(Reference.parse(name), index(broken, arm))
    assert "needs libabsent.so" in project.run("inspect", name, "--arch", "amd64", code=1).out
    found = project.run("inspect", name, "--from", "registry", "--arch", "arm64", "--json").json
    assert (found["arch"], found["image"], found["faults"]) == ("arm64", digest_of(arm.config), [])
    with pytest.raises(ReleaseError, match="has no image"):
        api.inspect(name + "0")


def test_a_registry_that_cuts_or_changes_a_layer_gives_no_verdict_and_a_rerun_completes(registry, broken, monkeypatch):
    broken.push(f"{registry.host}/app:1")
    blob, said, asked = broken.packed[1], [], []
    answers = [(blob[:100], len(blob)), (gzip.compress(tar({})).ljust(len(blob), b"\0"), len(blob))]

    def intercept(request):
        if request.path.endswith(digest_of(blob)) and not asked.append(request.path) and answers:
            return request.reply(200, answers[0][0], {"Content-Length": str(answers[0][1])})
        return False

    with proxy(registry, intercept) as host:
        for cause in ("broke off", "another digest"):
            with pytest.raises(ReleaseError, match=cause):
                api.inspect(f"{host}/app:1")
            del answers[0]
        monkeypatch.setattr(reader, "_FIRST_SECONDS", 0)
        progress = api.Progress()
        progress.step = lambda _, text: said.append(text)
        assert len(api.inspect(f"{host}/app:1", progress=progress).faults) == 1
        asked.clear()
        assert (len(api.inspect(f"{host}/app:1").faults), asked) == (1, [])
    assert said[0].startswith("reading ") and " of " in said[0]


def test_a_run_that_is_stopped_leaves_nothing_and_two_at_once_both_complete(project, registry, broken):
    broken.push(f"{registry.host}/app:1")
    arrived, released = threading.Semaphore(0), threading.Event()
    env = {"TMPDIR": str(project.write("tmp/only", "").parent)}

    def stall(request):
        if request.path.endswith(digest_of(broken.packed[1])):
            arrived.release()
            released.wait(120)

    with proxy(registry, stall) as host:
        children = [project.start("inspect", f"{host}/app:1", env=env) for _ in range(4)]
        assert all(arrived.acquire(timeout=120) for _ in children)
        children[0].kill()
        children[1].send_signal(signal.SIGINT)
        finish(children[0], -signal.SIGKILL)
        finish(children[1], 130)
        released.set()
        assert all("needs libabsent.so" in finish(each, 1).out for each in children[2:])
    assert [each.name for each in Path("tmp").iterdir()] == ["only"]
    assert len(list(state_folder().glob("layers/[!.]*"))) == 2


def test_a_disk_too_full_for_a_library_is_named(project):
    name = Made({"/big.so": compiled("") + bytes(6 << 20)}).write(Path("a"))
    limited = ["sh", "-c", 'trap "" XFSZ; ulimit -f 1000; exec "$@"', "-", *IMGKIT]
    ran = run(*limited, "inspect", name, check=False)
    assert (ran.returncode, "$TMPDIR" in ran.stderr) == (2, True)
    assert not api.inspect(name).faults
