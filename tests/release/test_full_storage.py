"""The registry's disk or TMPDIR fills under a release of two architectures."""

import re
import shutil
import tempfile

import pytest
from support.disks import MB, PAGE, leave_room
from support.project import run
from support.releasing import digest
from support.servers import Registry
from support.signing import cosign

from imgkit import api
from imgkit.registry import errors
from imgkit.registry.client import Registries
from imgkit.registry.reference import Reference
from imgkit.release import attestations, evidence
from imgkit.release.cosign import PublicKey


@pytest.fixture
def images(desk):
    return tuple(desk.verified(desk.registry.host, arch=arch) for arch in ("amd64", "arm64"))


@pytest.fixture
def cramped(small_disk, tmp_path, monkeypatch):
    """A registry, and its disk."""
    monkeypatch.setattr(errors, "sleep", lambda _: None)
    disk = small_disk("1m", tmp_path / "registry/data")
    started = Registry(disk.parent)
    yield started, disk
    started.stop()


def fill_and_mend(desk, images, registry, disk, pages, **options):
    """One release with that much room, and those that complete it. Says what they took, or None if it did fit."""

    def release():
        return desk.release(images, "1.0", "latest", to=registry.host, **options)

    desk.repository = f"app{pages}"
    path = f"{desk.prefix}/{desk.repository}"
    shutil.rmtree(disk / "docker", ignore_errors=True)
    leave_room(disk, pages * PAGE)
    try:
        release()
        return None
    except api.ReleaseError as error:
        assert "its disk is full" in str(error)
    named = {registry.digest(path, tag) for tag in ("1.0", "latest")} - {None}
    leave_room(disk, MB)
    try:
        done, took = release(), "a rerun"
    except api.ReleaseError as error:
        assert re.search(rf"{path}:\S+ was written, its storage has a file cut short", error.advice), error
        run("find", disk, "-type", "f", "-empty", "-delete")
        done, took = release(), "a deleted file"
    assert named <= {done.digest} == {registry.digest(path, tag) for tag in ("1.0", "latest")}
    for image in images:
        there = Registries().image(Reference.parse(f"{done.repository}@{digest(image)}"), "")
        assert [each.passed for each in evidence.reports(Registries(), there)] == [True]
    return took


def test_a_full_registry_is_named_and_a_blob_that_it_cut_short_is_sent_again(desk, images, cramped):
    assert [fill_and_mend(desk, images, *cramped, pages) for pages in (0, 3)] == ["a rerun"] * 2


def test_a_tag_that_it_cut_short_is_named_and_not_taken_for_absent(desk, images, cramped):
    assert fill_and_mend(desk, images, *cramped, 17) == "a deleted file"


@pytest.mark.slow
def test_a_registry_that_fills_at_any_stage(desk, images, cramped):
    took = set()
    for pages in range(2, 240, 3):
        took.add(fill_and_mend(desk, images, *cramped, pages))
        if None in took:
            break
    assert took == {"a rerun", "a deleted file", None}


@pytest.mark.slow
def test_a_registry_that_fills_under_signing(desk, images, cramped, keys):
    pages, (registry, _), key = 30, cramped, keys[0]
    while fill_and_mend(desk, images, *cramped, pages, sign=key.private):
        cosign("verify", key, f"{registry.host}/{desk.prefix}/{desk.repository}:latest")
        pages += 23
    assert pages > 100


def test_a_full_tmpdir_is_named_and_the_key_is_not_blamed(desk, images, keys, small_disk, monkeypatch):
    """It fills under imgkit's own write, and then under cosign's."""
    monkeypatch.setattr(tempfile, "tempdir", str(scratch := small_disk(PAGE)))
    for room in (0, PAGE):
        leave_room(scratch, room)
        with pytest.raises(api.UsageError, match=r"(?is)temporary file: .*no space left.*\$TMPDIR"):
            desk.release(images, "1.0", to=desk.registry.host, sign=keys[0].private)
        assert (desk.named("1.0"), [each.name for each in scratch.iterdir()]) == (None, ["filler"])
    leave_room(scratch, MB)
    done = desk.release(images[0], "1.0", to=desk.registry.host, sign=keys[0].private)
    image = Registries().image(Reference.parse(done.tags[0]), "amd64")
    assert attestations.trusted(Registries(), image, attestations.SIGNATURE, [PublicKey(keys[0].public)])
    leave_room(scratch, 0)
    with pytest.raises(api.UsageError, match="TMPDIR"):
        desk.release(done.tags[0], "2.0", require_signed=keys[0].public)
