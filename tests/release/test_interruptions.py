"""A signed release of two architectures is stopped at each of its stages, and then run again."""

import json
import os
import signal

import pytest
from support.dialects import writes
from support.project import finish, program
from support.releasing import digest
from support.servers import proxy
from support.signing import cosign, crane

from imgkit import api
from imgkit.registry import errors
from imgkit.release import attestations


@pytest.fixture
def images(desk):
    return tuple(desk.verified(desk.registry.host, arch=arch) for arch in ("amd64", "arm64"))


@pytest.fixture
def stages(images):
    """Each write that begins a stage, with the tags that there are before it."""

    def holds(*words):
        return lambda request: writes(request, "sha256:.*") and all(word.encode() in request.data for word in words)

    return [
        (lambda request: writes(request, digest(images[1])), []),
        (holds('"manifests"'), []),
        (holds(attestations.SIGNATURE), []),
        (holds(attestations.REPORT, "image.index"), []),
        (holds(attestations.SIGNATURE, "image.index"), []),
        (lambda request: writes(request, "1.0"), []),
        (lambda request: writes(request, "latest"), ["1.0"]),
    ]


def never(_):
    return False


def tags(desk):
    return desk.registry.tags(f"{desk.prefix}/app")


def assert_complete(desk, images, key):
    """One signature, and one report for each image, however many runs it took."""
    name = f"{desk.registry.host}/{desk.prefix}/app:1.0"
    assert (tags(desk), desk.named("latest")) == (["1.0", "latest"], desk.named("1.0"))
    assert [each["digest"] for each in json.loads(crane("manifest", name))["manifests"]] == list(map(digest, images))
    kinds = sorted(each["critical"]["type"] for each in json.loads(cosign("verify", key, name)))
    assert kinds == sorted([attestations.SIGNATURE, *[attestations.REPORT, attestations.SBOM] * 2])


def arguments(desk, host, images, key):
    flags = ("--to", f"{host}/{desk.prefix}/app", "--version", "1.0", "--also", "latest", "--sign", key.private)
    return ("release", "app", *flags, *(f"--image={image}" for image in images))


@pytest.mark.slow
def test_a_kill_sets_no_tag_early_and_a_rerun_completes(project, desk, images, stages, keys, tmp_path):
    def intercept(request):
        return is_due(request) and not child.kill()

    (scratch := tmp_path / "scratch").mkdir()
    with proxy(desk.registry, intercept) as host:
        for is_due, expected in stages:  # noqa: B007
            child = project.start(*arguments(desk, host, images, keys[0]), env={"TMPDIR": str(scratch)})
            finish(child, -signal.SIGKILL)
            assert (tags(desk), list(scratch.iterdir())) == (expected, [])
        is_due = never
        desk.release(images, "1.0", "latest", to=host, sign=keys[0].private)
    assert_complete(desk, images, keys[0])


@pytest.mark.parametrize("command", ["attest-blob", "verify-blob-attestation"])
def test_a_kill_while_cosign_runs_leaves_no_file(project, desk, images, keys, tmp_path, command):
    script = f'#!/bin/sh\n[ "$1" = {command} ] && kill -KILL $PPID && exit\nexec {program("cosign")} "$@"\n'
    project.write("bin/cosign", script).chmod(0o755)
    (scratch := tmp_path / "scratch").mkdir()
    env = {"PATH": f"{project.folder}/bin:{os.environ['PATH']}", "TMPDIR": str(scratch)}
    flags = ("--require-signed", keys[1].public) if command.startswith("verify") else ()
    project.run(*arguments(desk, desk.registry.host, images, keys[0]), *flags, env=env, code=-signal.SIGKILL)
    assert (tags(desk), list(scratch.iterdir())) == ([], [])


@pytest.mark.slow
def test_a_registry_that_is_cut_off_after_a_write_is_named_and_a_rerun_completes(
    desk, images, stages, keys, monkeypatch
):
    """The write lands, and neither its answer nor any later one comes."""

    def intercept(request):
        if not cut and is_due(request):
            cut.append(request.passed())
        return bool(cut)

    monkeypatch.setattr(errors, "sleep", lambda _: None)
    after = [*(expected for _, expected in stages[1:]), ["1.0", "latest"]]
    with proxy(desk.registry, intercept) as host:
        for (is_due, _), expected in zip(stages, after, strict=True):  # noqa: B007
            cut = []
            with pytest.raises(api.ReleaseError, match=f"{host} does not answer"):
                desk.release(images, "1.0", "latest", to=host, sign=keys[0].private)
            assert tags(desk) == expected
        cut, is_due = [], never
        assert desk.release(images, "1.0", "latest", to=host, sign=keys[0].private).already_released
    assert_complete(desk, images, keys[0])
