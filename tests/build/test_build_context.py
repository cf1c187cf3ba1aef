import hashlib
import os
import random
import signal
import zipfile

import pytest
from support.images import NETWORK, docker, inside, make, unique
from support.project import finish
from support.stopping import stopping

from imgkit import api
from imgkit.config import context_snapshot

LISTING = "cd /app; find . -mindepth 1 | sort | while read -r name; do stat -c '%N %a %u:%g %F' \"$name\"; done"


def build(project, name, **options):
    [result] = api.build([api.load(name)], api.BuildOptions(verify=False, **options))
    return result


@pytest.mark.store
def test_a_copy_gives_what_docker_build_gives(project, tiny, builder):
    large = random.Random(1).randbytes(3_000_000)
    for name in ("a/b", "a.txt", "a b/ü", "Dockerfile", "x.pyc", "a/y.pyc", "cache/junk", "cache/keep/me", "x" * 200):
        project.write(name, name)
    project.write("large", large).chmod(0o750)
    project.write("empty", "")
    (project.folder / "hollow").mkdir()
    (project.folder / "link").symlink_to("a/b")
    project.write(".dockerignore", "**/*.pyc\ncache\n!cache/keep\nrendered\n")
    name = project.recipe(name=unique(), base=tiny, steps=[{"copy": {"local": "../..", "to": "/app", "owner": "7:8"}}])
    image = build(project, name).image
    assert inside(image, "sha256sum", "/app/large").startswith(hashlib.sha256(large).hexdigest())
    project.write("rendered", api.render(api.load(name)))
    theirs = docker("build", "-q", "-f", "rendered", ".", env=os.environ | {"DOCKER_BUILDKIT": "0"})
    ours = inside(image, "sh", "-c", LISTING)
    assert ours == inside(theirs.strip(), "sh", "-c", LISTING)
    assert "./cache/keep/me 644 7:8" in ours


@pytest.mark.store
def test_only_a_changed_file_is_sent_again_even_with_its_old_size_and_time(project, tiny, monkeypatch):
    file = project.write("src/a", "one")
    os.utime(file, (1000, 1000))
    project.write("src/b", "same")
    name = project.recipe(name=unique(), base=tiny, steps=[{"copy": {"local": "../../src", "to": "/app"}}])
    sent, real = [], context_snapshot.Snapshot.chunks
    monkeypatch.setattr(
        context_snapshot.Snapshot, "chunks", lambda self, item: sent.append(item.path) or real(self, item)
    )
    assert not build(project, name).reused
    assert build(project, name).reused
    file.write_text("two")
    os.utime(file, (1000, 1000))
    (project.folder / "src/new").mkdir()
    assert inside(build(project, name).image, "sh", "-c", "cat /app/a; stat -c ' %Y' /app/a") == "two 1000\n"
    assert sorted(sent) == ["src/a", "src/a", "src/b"]


@pytest.mark.store
def test_a_folders_new_mode_reaches_the_image(project, tiny, builder):
    for each in ("data/a", "data/deep/b", "other/c"):
        project.write(f"src/{each}", each)
    name = project.recipe(name=unique(), base=tiny, steps=[{"copy": {"local": "../../src", "to": "/app"}}])
    for mode in (0o777, 0o700, 0o755):
        (project.folder / "src/data").chmod(mode)
        assert inside(build(project, name).image, "stat", "-c", "%a", "/app/data") == f"{mode:o}\n"


def test_files_of_one_size_and_time_that_change_places_with_their_folders_are_sent_again(project, tiny, monkeypatch):
    """Before Linux 6.13, files that are written within a few milliseconds get one time. No call can set a ctime."""
    tick, real = project.write("src/a/file", "a").stat().st_mtime_ns | 1, context_snapshot.listed
    project.write("src/b/file", "b")

    def in_one_tick(status):
        return os.stat_result(status, {"st_mtime_ns": tick, "st_ctime_ns": tick})

    monkeypatch.setattr(
        context_snapshot, "listed", lambda top: {path: in_one_tick(each) for path, each in real(top).items()}
    )
    name = project.recipe(name=unique(), base=tiny, steps=[{"copy": {"local": "../../src", "to": "/app"}}])
    assert inside(build(project, name).image, "cat", "/app/a/file") == "a"
    for old, new in ("ac", "ba", "cb"):
        (project.folder / "src" / old).rename(project.folder / "src" / new)
    assert inside(build(project, name).image, "cat", "/app/a/file") == "b"


@pytest.mark.store
def test_a_file_that_changes_between_hashing_and_sending_stops_the_build(project, engine, tiny, builder, monkeypatch):
    file = project.write("src/a", "one")
    name = project.recipe(name=unique(), base=tiny, steps=[{"copy": {"local": "../../src", "to": "/app"}}])
    real = context_snapshot.take
    with monkeypatch.context() as patch:
        patch.setattr(context_snapshot, "take", lambda context: (real(context), file.write_text("two"))[0])
        result = build(project, name)
    assert (result.exit_code, result.error.splitlines()[0]) == (4, "src/a changed while the build was reading it")
    assert not engine.find(f"imgkit/{name}")
    assert inside(build(project, name).image, "cat", "/app/a") == "two"


@pytest.mark.parametrize("number", [signal.SIGKILL, pytest.param(signal.SIGINT, marks=pytest.mark.slow)])
def test_a_build_that_is_stopped_within_a_file_sends_it_whole_next_time(project, engine, tiny, builder, number):
    project.write("src/large", large := os.urandom(6_000_000))
    name = project.recipe(name=unique(), base=tiny, steps=[{"copy": {"local": "../../src", "to": "/app"}}])
    (scratch := project.folder / "tmp").mkdir()
    child = stopping(
        "imgkit.config.context_snapshot:Snapshot.chunks", 3, "build", name, number=number, env={"TMPDIR": scratch}
    )
    finish(child, 130 if number == signal.SIGINT else -number)
    assert (engine.find(f"imgkit/{name}"), list(scratch.iterdir())) == (None, [])
    assert inside(build(project, name).image, "sha256sum", "/app/large").startswith(hashlib.sha256(large).hexdigest())


def test_a_local_wheel_is_installed_and_with_buildkit_is_in_no_layer(project, engine, python, builder):
    (project.folder / "my wheels").mkdir()
    with zipfile.ZipFile(project.folder / "my wheels/kernels-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("kernels.py", "NAME = 'kernels'")
        wheel.writestr("kernels-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: kernels\nVersion: 1.0\n")
        wheel.writestr("kernels-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("kernels-1.0.dist-info/RECORD", "")
    steps = [{"pip": {"local": "../../my wheels/kernels-*.whl", "options": ["--no-index"]}}]
    result = build(project, project.recipe(name=unique(), base=python, steps=steps), network=NETWORK)
    assert not result.error
    assert (
        inside(result.image, "sh", "-c", "python3 -c 'import kernels; print(kernels.NAME)'; find /tmp -type f")
        == "kernels\n"
    )
    own = engine.instructions(engine.find(result.image))[len(engine.instructions(engine.find(python))) :]
    assert any("COPY" in each for each in own) == (builder == "classic")


def test_a_copy_from_an_image_takes_wildcards_and_is_rebuilt_when_that_image_moves(project, tiny, builder):
    tools = f"imgkit/{unique()}"
    steps = [{"copy": {"image": tools, "from": "/bin/b?sybox", "to": "/got/", "owner": "5"}}]
    name = project.recipe(name=unique(), base=tiny, steps=steps)
    for source in (tiny, make(project.folder, base=tiny)):
        docker("tag", source, tools)
        result = build(project, name)
        assert (result.error, result.reused) == ("", False)
        assert inside(result.image, "stat", "-c", "%u", "/got/busybox") == "5\n"
    docker("rmi", tools)
