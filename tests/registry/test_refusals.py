"""What a user is told when a registry says no, and what is asked again."""

import socket

import pytest
from support import dialects
from support.dialects import refuse, writes
from support.releasing import digest
from support.servers import log_in, proxy
from support.signing import cosign

from imgkit import api
from imgkit.registry import errors
from imgkit.release import attestations


@pytest.fixture
def waits(monkeypatch):
    monkeypatch.setattr(errors, "sleep", (waited := []).append)
    return waited


def refused(desk, *intercepts):
    """The message. No tag was set, and the same release then completes."""
    name = desk.verified(desk.registry.host)
    with proxy(desk.registry, *intercepts) as host, pytest.raises(api.ReleaseError) as raised:
        desk.release(name, "1.0", "latest", to=host)
    assert [desk.named("1.0"), desk.named("latest")] == [None, None]
    desk.release(name, "1.0", "latest")
    assert desk.named("latest") == digest(name)
    return str(raised.value)


@pytest.mark.parametrize("status", [400, 403, 412, 507])
def test_the_registrys_own_words_are_shown_and_the_password_is_not_blamed(desk, status):
    said = refused(
        desk, lambda request: writes(request, ".*") and refuse(request, status, "DENIED", "quota is used up")
    )
    assert f"answered {status} for {desk.prefix}/app: DENIED: quota is used up" in said
    assert "login" not in said


def test_the_words_of_a_page_are_shown_without_its_markup(desk):
    page = b"<html><h1>Request Entity\nToo Large</h1>" + b"<p>filler</p>" * 500
    said = refused(desk, lambda request: request.command == "PUT" and request.reply(413, page))
    assert ": Request Entity Too Large filler" in said
    assert len(said) < 500


def test_a_lookup_by_head_that_is_refused_shows_the_words_too(desk):
    def intercept(request):
        return request.path.endswith("/manifests/latest") and refuse(request, 400, "TAG_INVALID", "latest is banned")

    assert "TAG_INVALID: latest is banned" in refused(desk, intercept)


def test_a_wrong_password_is_not_taken_for_a_new_repository(desk, docker_config):
    name = desk.verified(desk.registry.host)
    with proxy(desk.registry, dialects.tokens, dialects.hides_new_repositories(desk.registry)) as host:
        log_in(docker_config, host, "wrong-password")
        with pytest.raises(api.ReleaseError, match=r"(?s)Invalid username or password.*docker login"):
            desk.release(name, "1.0", to=host, dry_run=True)
        log_in(docker_config, host)
        desk.release(name, "1.0", to=host, dry_run=True)
    assert "is taken to be new, since" in desk.notes[-1]


def test_a_version_that_exists_and_is_denied_is_not_taken_for_absent(desk):
    def intercept(request):
        is_lookup = dialects.is_read(request) and request.path.endswith("/manifests/1.0")
        return is_lookup and refuse(request, 403, "DENIED", "quarantined")

    desk.release(first := desk.verified(desk.registry.host), "1.0")
    with proxy(desk.registry, intercept) as host, pytest.raises(api.ReleaseError, match="quarantined"):
        desk.release(desk.verified(host), "1.0")
    assert desk.named("1.0") == digest(first)


def test_a_login_that_may_only_write_replaces_no_version(desk):
    desk.release(first := desk.verified(desk.registry.host), "1.0")

    def intercept(request):
        is_hidden = dialects.is_read(request) and dialects.parts(request)[0].endswith("/app")
        return is_hidden and refuse(request, 403, "DENIED", "no pull right")

    with proxy(desk.registry, intercept) as host, pytest.raises(api.ReleaseError, match="no pull right"):
        desk.release(desk.verified(host), "1.0")
    assert desk.named("1.0") == digest(first)


@pytest.mark.parametrize("status", [400, 401, 404, 405, 406])
def test_a_failure_still_counts_when_the_referrers_api_stops_answering(desk, status):
    with proxy(desk.registry, dialects.Referrers()) as host:
        api.attach(desk.report(name := desk.image(host), "failed"))
    silent = dialects.referrers_answer(status)
    with proxy(desk.registry, silent) as other, pytest.raises(api.ReleaseError, match="failed: gpu"):
        desk.release(name.replace(host, other), "1.0")


def test_an_immutable_moving_tag_is_named(desk):
    with proxy(desk.registry, dialects.immutable(desk.registry, but="nightly", status=400)) as host:
        desk.release(desk.verified(host), "1.0", "latest")
        with pytest.raises(api.ReleaseError, match=r"(?s)configured as immutable.*make an exception for 'latest'"):
            desk.release(desk.verified(host), "2.0", "latest")
    assert desk.named("latest") == desk.named("1.0")


def test_cosign_reads_a_signature_that_was_stored_with_an_images_config(desk, keys):
    with proxy(desk.registry, dialects.only_image_configs) as host:
        desk.release(desk.verified(host), "1.0", sign=keys[0].private)
        assert attestations.SIGNATURE in cosign("verify", keys[0], f"{host}/{desk.prefix}/app:1.0")
    assert desk.notes == []


def test_a_signature_that_immutable_tags_hide_from_cosign_is_told_and_a_rerun_lists_it(desk, keys):
    name, released = desk.verified(desk.registry.host), f"{desk.registry.host}/{desk.prefix}/app:1.0"
    with proxy(desk.registry, dialects.immutable(desk.registry)) as host:
        desk.release(name, "1.0", to=host, sign=keys[0].private)
    assert cosign("verify", keys[0], released, check=False).returncode
    assert "make an exception for 'sha256-*'" in desk.notes.pop()
    desk.release(name, "1.0", sign=keys[0].private)
    assert attestations.SIGNATURE in cosign("verify", keys[0], released)
    assert desk.notes == []


def busy(after, times):
    asked = []

    def intercept(request):
        asked.extend([request] if writes(request, "1.0") else [])
        return request in asked[:times] and refuse(request, 429, "TOOMANYREQUESTS", "slow down", Retry_After=after)

    return intercept


def test_a_wait_of_an_hour_is_told_and_not_slept(desk, waits):
    said = refused(desk, busy("3600", 1))
    assert "TOOMANYREQUESTS: slow down" in said
    assert "a wait of 3600 s" in said
    assert waits == []


@pytest.mark.parametrize(("after", "wait"), [("1.5", 1.5), ("Thu, 01 Jan 2015 00:00:00 GMT", 0), ("soon", 0.5)])
def test_a_write_is_tried_again_after_a_wait_that_is_told(desk, waits, after, wait):
    with proxy(desk.registry, busy(after, 1)) as host:
        desk.release(name := desk.verified(host), "1.0")
    assert (desk.named("1.0"), waits) == (digest(name), [wait])
    assert desk.notes[0].endswith(f"slow down; trying again in {wait} s")


def test_a_registry_that_stays_busy_is_given_up(desk, waits):
    assert "slow down" in refused(desk, busy("", 100))
    assert waits == [0.5, 1, 2, 4]


def test_an_upload_that_never_gets_a_location_is_explained(desk, waits):
    assert "gave no Location" in refused(desk, dialects.drops_a_location(times=100))


def test_lock_says_to_push_a_base_that_no_registry_gives(project, registry):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for host in (f"127.0.0.1:{deaf.getsockname()[1]}", registry.host):
            project.recipe(base=f"{host}/unpushed:1")
            assert f"If only your engine has the base {host}/unpushed:1, push it" in project.run("lock", code=5).err
