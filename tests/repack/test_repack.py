"""`repack` into a real registry, of images that are written byte by byte."""

import gzip
import io
import json
import marshal
import signal
import struct
import tarfile
import threading
from pathlib import Path

import pytest
from support.images import unique
from support.layers import FOLDER, Made, tar
from support.layouts import deleted
from support.packaged import SITE, compiled, debian, installed
from support.project import finish
from support.servers import proxy

from imgkit import api
from imgkit.image.resolve import open_image
from imgkit.registry import labels
from imgkit.registry.manifest import digest_of

MB = 1_000_000
LIBC = {"libc6": ("2.41", {"/usr/lib/libc.so.6": b"libc"})}
BASE = debian(**LIBC) | {"/etc/motd": "hello", "/usr/share/doc/old": "old"}
BUILT = {labels.TARGET: "app", labels.BASE: json.dumps({"target": "app", "layers": 1, "env": {}})}


def packages(**versions):
    sizes = {"torch": 9 * MB, "vllm": 6 * MB, "six": 1000, "idna": 1000}
    return {
        path: data
        for name, size in sizes.items()
        for path, data in installed(name, versions.get(name, "1.0"), size).items()
    }


@pytest.fixture
def repack(project, shared_registry, docker_config):
    repository = f"{shared_registry.host}/{unique()}"

    def run(*layers, Labels=BUILT, steps=(), **options):
        source = Made(*layers, Labels=Labels, steps=steps).write(project.folder / unique())
        return api.repack(source, f"{repository}:{unique()}", **options)

    return run


def opened(done):
    return open_image(done.image, source="registry")


def members(done):
    """Every entry of every layer, with its bytes."""
    image, found = opened(done), []
    for digest in image.digests:
        with tarfile.open(fileobj=io.BytesIO(gzip.decompress(b"".join(image.stored(digest))))) as archive:
            found += [(f"/{each.name}", each, each.isfile() and archive.extractfile(each).read()) for each in archive]
    return found


def test_large_packages_are_alone_and_the_users_files_and_patches_lie_on_top(repack):
    done = repack(BASE, packages(), {f"{SITE}/vllm/__init__.py": "patched", "/app/main.py": "print()"})
    titles = ["torch 1.0", "vllm 1.0", "idna 1.0, six 1.0", "/app", "vllm (patched)"]
    assert (done.kept, [each.title for each in done.layers]) == (1, titles)
    assert opened(done).image.layers[0] == digest_of(tar(BASE))


def test_a_patch_that_came_with_its_package_in_one_step_is_told_by_the_record(repack):
    first, second = (repack(BASE, packages() | {f"{SITE}/vllm/__init__.py": text}) for text in ("one", "two"))
    assert [each.title for each in second.layers if not each.reused] == ["vllm (patched)"]
    assert opened(first).digests[:-1] == opened(second).digests[:-1]


def test_a_patch_that_comes_to_touch_another_file_leaves_the_packages_libraries_where_they_are(repack):
    package = installed("vllm", size=40 * MB, files={"vllm/a.py": b"a", "vllm/b.py": b"b"})
    first = repack(BASE, package, {f"{SITE}/vllm/a.py": "patched"})
    second = repack(BASE, package, {f"{SITE}/vllm/a.py": "patched", f"{SITE}/vllm/b.py": "too"}, like=first.image)
    assert 0 < second.pull.with_blobs < 10_000


def test_moving_one_package_costs_its_layer_and_without_blobs_all_above_that(repack):
    first = repack(BASE, packages())
    small, large = (repack(BASE, packages(**{name: "2.0"}), like=first.image).pull for name in ("six", "torch"))
    assert (small.with_blobs < 10_000, small.without_blobs < 10_000) == (True, True)
    assert (large.with_blobs // MB, large.without_blobs // MB) == (9, 15)
    assert [[each.cause for each in pull.layers] for pull in (small, large)] == [
        ["six 1.0 -> 2.0"],
        ["torch 1.0 -> 2.0"],
    ]
    assert repack(BASE, packages() | installed("new"), like=first.image).pull.layers[0].cause == "new 1.0"


def test_the_same_files_give_the_same_bytes_from_other_steps_and_on_another_host(repack, monkeypatch, tmp_path):
    first = repack(BASE, packages(), {"/app/a": "a"})
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "other"))
    monkeypatch.setattr("imgkit.image.packing.CORES", 1)
    second = repack(BASE, {"/tmp/gone": "x", "/app/a": "a"}, dict(reversed(packages().items())) | deleted("/tmp"))
    assert opened(first).digests == opened(second).digests


def test_the_bytes_of_a_layer_are_those_of_every_release(repack):
    """If this fails, every node pulls every layer again."""
    done = repack({"/a": FOLDER, "/a/b.py": b"pass\n" * 1_000_000, "/a/c": Path("b.py")}, Labels={})
    assert opened(done).digests[:1] == ("sha256:6ddce75db1f13b929d3f30ed7f2a6e0301cd326f11ca9166350e75dfc7f0123a",)


def test_a_repacked_image_repacks_to_itself(repack):
    first = repack(BASE, packages(), {f"{SITE}/vllm/__init__.py": "patched"} | deleted("/etc/motd"))
    assert api.repack(first.image, f"{first.image}-again").digest == first.digest


@pytest.mark.parametrize("base", [False, True])
def test_deleted_and_overwritten_files_are_in_no_layer(repack, base):
    later = deleted("/app/token", "/usr/share/doc") | {"/app/a": "new"}
    done = repack(BASE, {"/app/token": "s3cret", "/app/a": "first"}, later, base=base)
    assert not {b"s3cret", b"first"} & {data for _, _, data in members(done)}
    assert not any("token" in path for path, _, _ in members(done))
    assert (b"old" in {data for _, _, data in members(done)}, opened(done).tree().at("/usr/share/doc")) == (
        not base,
        None,
    )


def test_bytecode_stays_valid_and_that_of_a_patched_file_does_not_become_so(repack):
    cached = {name: f"{SITE}/p/__pycache__/{name}.cpython-313.pyc" for name in "ab"}
    files = installed("p", files={"p/a.py": b"X = 1", "p/b.py": b"X = 1"})
    files |= {cached["a"]: compiled(b"X = 1"), cached["b"]: compiled(b"X = 1", mtime=5)}
    found = {path: (each, data) for path, each, data in members(repack(BASE, files, {f"{SITE}/p/b.py": "X = 2"}))}
    source, (_, data) = found[f"{SITE}/p/a.py"][0], found[cached["a"]]
    assert (struct.unpack("<II", data[8:16]), marshal.loads(data[16:]).co_consts[0]) == ((source.mtime, 5), 1)
    assert cached["b"] not in found
    assert source.mtime != found[f"{SITE}/p/b.py"][0].mtime  # or a copy of one would take the other's bytecode


@pytest.mark.parametrize("base", [False, True])
def test_blame_and_size_name_the_steps_that_wrote_the_files(repack, base):
    gcc, git = {"gcc": ("14", {"/usr/bin/gcc": b"gcc"})}, {"git": ("2", {"/usr/bin/git": b"git"})}
    layers = [BASE, debian(**gcc), packages(), {"/app/a": "a"}, {"/app/b": "bb", f"{SITE}/six/__init__.py": "patched"}]
    layers[1]["/var/lib/dpkg/status"] = debian(**LIBC, **gcc)["/var/lib/dpkg/status"]
    layers.append(debian(**git) | {"/var/lib/dpkg/status": debian(**LIBC, **gcc, **git)["/var/lib/dpkg/status"]})
    image = repack(*layers, base=base).image
    steps = {name: [each.step for each in api.blame(image, name)] for name in ("gcc", "git", "six", "/app", "/app/b")}
    assert steps == {"gcc": [2], "git": [6], "six": [3, 5], "/app": [4, 5], "/app/b": [5]}
    sizes = {each.step: each for each in api.size(image).steps}
    assert [(sizes[step].instruction, sizes[step].bytes) for step in (4, 5)] == [("RUN step 4", 1), ("RUN step 5", 9)]
    assert [step for step, each in sizes.items() if each.is_base] == [1]


def test_the_config_is_kept(repack, project):
    made = Made(packages(), Env=["A=b"], Healthcheck={"Test": ["CMD", "true"]}, Unknown={"x": 1}, User="7")
    to = repack(BASE, Labels={}).image
    api.repack(made.write(project.folder / "made"), to)
    assert open_image(to, source="registry").config()["config"] == json.loads(made.config)["config"]


def test_a_blob_that_the_registry_has_is_neither_packed_nor_sent_again(project, shared_registry, monkeypatch, tmp_path):
    sent = []
    with proxy(shared_registry, lambda request: sent.append(len(request.data))) as host:
        first = api.repack(Made(packages()).write(project.folder / "a"), f"{host}/{unique()}:1")
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "other"))
        sent.clear()
        source = Made(packages(six="2.0")).write(project.folder / "b")
        second = api.repack(source, f"{host}/{unique()}:1", like=first.image)
    assert ([each.reused for each in second.layers], sum(sent) < 10_000) == ([True, True, False], True)


def test_a_full_disk_leaves_no_tag_and_no_file(project, shared_registry, small_disk):
    source, name = Made(packages()).write(project.folder / "a"), unique()
    folder = small_disk("4m")
    ran = project.run("repack", source, "--to", f"{shared_registry.host}/{name}:1", env={"TMPDIR": str(folder)}, code=2)
    assert "No space left" in ran.err and "TMPDIR" in ran.err
    assert (shared_registry.tags(name), list(folder.iterdir())) == ([], [])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_kill_leaves_no_tag_and_no_file(project, shared_registry, tmp_path, number):
    source, name, arrived, ended = (
        Made(packages()).write(project.folder / "a"),
        unique(),
        *(threading.Event() for _ in "ab"),
    )
    (folder := tmp_path / "temporary").mkdir()

    def hold(request):
        if len(request.data) > MB:
            arrived.set()
            ended.wait(60)

    with proxy(shared_registry, hold) as host:
        child = project.start("repack", source, "--to", f"{host}/{name}:1", env={"TMPDIR": str(folder)})
        assert arrived.wait(60)
        child.send_signal(number)
        ended.set()
        assert finish(child, None).code in (130, -signal.SIGKILL)
    assert (shared_registry.tags(name), list(folder.iterdir())) == ([], [])


def test_bad_names_are_refused_before_any_work(project):
    source = Made(BASE).write(project.folder / "a")
    assert "has a digest" in project.run("repack", source, "--to", f"a@sha256:{'0' * 64}", code=2).err
    assert "H100" in project.run("repack", source, "--to", "a", "--gpu", "H1000", code=2).err
