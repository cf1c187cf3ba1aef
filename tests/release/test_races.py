"""Two releases at once. The proxy holds one of them at a chosen request, while the other runs from start to end."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from support import dialects
from support.dialects import writes
from support.project import until
from support.releasing import digest
from support.servers import proxy
from support.signing import cosign

from imgkit import api
from imgkit.registry import artifacts
from imgkit.registry.client import Registries
from imgkit.registry.reference import Reference
from imgkit.release import attest, attestations, evidence, version_tag
from imgkit.verify.report import now


def outcome(desk, *arguments):
    """The refusal, or nothing."""
    try:
        desk.release(*arguments)
    except api.ReleaseError as error:
        return str(error)
    return ""


def overtaken(desk, when, held, other, *intercepts):
    """The outcomes of both. That of `other` is None if `held` made no request for which `when` holds."""

    def intercept(request):
        if not results and when(request):
            results.append(outcome(desk, *other))
            desk.seconds += 60

    results = []
    with proxy(desk.registry, intercept, *intercepts) as host:
        return outcome(desk, held[0].replace(desk.registry.host, host), *held[1:]), next(iter(results), None)


def can_differ(request):
    """What is read by its digest is the same whatever the other release does."""
    return dialects.parts(request)[1] != "blobs" and not (dialects.is_read(request) and "sha256:" in request.path)


def is_decisive(request):
    return writes(request, "[^:]*") or dialects.parts(request)[2] in ("1.0", "2.0")


@pytest.fixture(params=[is_decisive, pytest.param(can_differ, marks=pytest.mark.slow)])
def counts(request):
    return request.param


def at_each_request(desk, counts, first, held, other):
    """The outcomes in a new repository for each request of `held` that `counts`, from the one that is `first`."""
    for number in itertools.count():
        desk.repository, seen = f"race{number}", []

        def when(request, seen=seen, number=number):
            seen.extend([request] if (seen and counts(request)) or first(request) else [])
            return len(seen) > number

        if (outcomes := overtaken(desk, when, held, other))[1] is None:
            return
        yield outcomes


@pytest.fixture
def images(desk, monkeypatch):
    """Two. No time passes for their claims, but for a minute with each release that overtakes another."""
    desk.seconds = 0
    monkeypatch.setattr(version_tag, "monotonic", lambda: desk.seconds)
    monkeypatch.setattr(version_tag, "sleep", lambda _: None)
    return sorted((desk.verified(desk.registry.host) for _ in range(2)), key=digest)


def claims_a_version(request):
    return writes(request, ".*") and b"imgkit.claim.v1" in request.data


def test_wherever_one_release_overtakes_another_only_one_gets_the_version(desk, images, counts):
    winners, told = set(), 0
    for outcomes in at_each_request(desk, counts, claims_a_version, (images[0], "1.0"), (images[1], "1.0")):
        [winner] = [digest(name) for name, refusal in zip(images, outcomes, strict=True) if not refusal]
        winners.add(winner)
        if desk.named("1.0") != winner:  # the write itself was held, for longer than a turn
            assert f"may have named {winner} before" in outcomes[0]
            told += 1
        else:
            assert f"already names other bytes, {winner}" in "".join(outcomes)
    assert (winners, told) == (set(map(digest, images)), 1)


def test_a_release_that_sees_a_claim_lets_the_other_go_first(desk, images, monkeypatch):
    """The first has looked at the tag and is about to write it."""
    waiting, second = threading.Event(), []

    def sleep(_):
        waiting.set()
        until(lambda: desk.named("1.0"))

    def intercept(request):
        if writes(request, "1.0"):
            second.append(pool.submit(outcome, desk, images[1], "1.0"))
            assert waiting.wait(60)

    monkeypatch.setattr(version_tag, "sleep", sleep)
    with ThreadPoolExecutor(1) as pool, proxy(desk.registry, intercept) as host:
        desk.release(images[0], "1.0", to=host)
        assert "already names other bytes" in second[0].result()
    assert desk.named("1.0") == digest(images[0])


def test_of_two_writes_that_are_under_way_only_the_last_succeeds(desk, images, monkeypatch):
    """The first saw no claim. The second saw one, and its turn was over just before the first wrote."""
    arrived, may_land, second = threading.Event(), threading.Event(), []

    def sleep(_):
        if threading.current_thread() is threading.main_thread():
            may_land.set()
            second[0].result()

    def intercept(request):
        if writes(request, "1.0") and second:
            arrived.set()
            assert may_land.wait(60)
        elif writes(request, "1.0"):
            second.append(pool.submit(outcome, desk, names[1], "1.0"))
            assert arrived.wait(60)

    monkeypatch.setattr(version_tag, "sleep", sleep)
    with ThreadPoolExecutor(1) as pool, proxy(desk.registry, intercept) as host:
        names = [name.replace(desk.registry.host, host) for name in images]
        first = outcome(desk, names[0], "1.0")
        may_land.set()
        assert (second[0].result(), desk.named("1.0")) == ("", digest(images[1]))
    assert "already names other bytes" in first


def test_the_claim_of_a_release_that_died_does_not_block_the_version(desk, images):
    with proxy(desk.registry, lambda request: writes(request, "1.0") and request.reply(400)) as host:
        assert outcome(desk, images[0].replace(desk.registry.host, host), "1.0")
    desk.release(images[1], "1.0")
    assert "another release has claimed" in desk.notes[0]
    assert desk.named("1.0") == digest(images[1])


def test_immutable_tags_close_the_last_gap(desk, images):
    held, other = ((name, "1.0") for name in images)
    outcomes = overtaken(desk, lambda request: writes(request, "1.0"), held, other, dialects.immutable(desk.registry))
    assert "already names other bytes" in outcomes[0]
    assert (outcomes[1], desk.named("1.0")) == ("", digest(images[1]))


def test_the_same_bytes_twice_at_once_both_succeed(desk, images):
    same = (images[0], "1.0", "latest")
    assert overtaken(desk, lambda request: writes(request, "1.0"), same, same) == ("", "")
    assert desk.named("latest") == digest(images[0])


@pytest.mark.parametrize("versions", [("1.0", "2.0"), ("2.0", "1.0")], ids=["the older is held", "the newer is held"])
@pytest.mark.slow
def test_wherever_one_release_overtakes_another_latest_ends_on_the_newer(desk, images, counts, versions):
    held, other = ((name, version, "latest") for name, version in zip(images, versions, strict=True))
    runs = 0
    for outcomes in at_each_request(desk, counts, lambda request: writes(request, held[1]), held, other):
        assert (outcomes, desk.named("latest")) == (("", ""), desk.named("2.0"))
        runs += 1
    assert runs > 3


def test_a_failure_that_is_stored_during_the_upload_stops_the_release(desk, images):
    def intercept(request):
        if writes(request, digest(images[0])):
            api.attach(desk.report(images[0], "failed"))

    with proxy(desk.registry, intercept) as host, pytest.raises(api.ReleaseError, match="failed: gpu"):
        desk.release(images[0], "1.0", to=host)
    assert desk.named("1.0") is None


def test_a_failure_is_not_lost_to_a_pass_that_is_stored_at_the_same_moment(desk):
    """Both rewrite the one tag that lists the reports, and the pass writes last."""

    def intercept(request):
        if writes(request, "sha256-.*") and not failures:
            failures.append(api.attach(desk.report(name.replace(host, desk.registry.host), "failed")))

    failures = []
    with proxy(desk.registry, intercept) as host:
        api.attach(desk.report(name := desk.image(host)))
        assert "failed: gpu" in outcome(desk, name, "1.0")


def writes_the_index(request):
    return writes(request, "sha256-[0-9a-f]{64}")


def test_a_delayed_write_of_the_index_erases_nothing_of_a_signed_release(desk, keys):
    def intercept(request):
        if writes_the_index(request) and not released:
            released.append(desk.release(name, "1.0", sign=keys[0].private))

    name, released = desk.verified(desk.registry.host, repository="app"), []
    with proxy(desk.registry, intercept) as host:
        api.attach(desk.report(name.replace(desk.registry.host, host)))
    assert attestations.SIGNATURE in cosign("verify", keys[0], released[0].tags[0])
    index = desk.registry.ask("GET", f"{desk.prefix}/app/manifests/{digest(name).replace(':', '-')}").json()
    kinds = [evidence.REPORT] * 2 + [attestations.BUNDLE] * 3 + [attest.SBOM, evidence.RELEASE]
    assert sorted(each["artifactType"] for each in index["manifests"]) == sorted(kinds)


def test_a_writer_that_dies_after_a_delayed_write_of_the_index_loses_no_record(desk, images):
    def intercept(request):
        if writes_the_index(request) and not released:
            released.append(desk.release(name, "2.0", "latest"))
            request.passed()
        return bool(released) and request.reply(400)

    name, released = desk.verified(desk.registry.host, repository="app"), []
    with proxy(desk.registry, intercept) as host, pytest.raises(api.ReleaseError):
        api.attach(desk.report(name.replace(desk.registry.host, host)))
    kinds = {each.kind for each in artifacts.listed(Registries(), Reference.parse(name))}
    assert kinds == {evidence.REPORT, attest.SBOM, evidence.RELEASE}
    assert desk.release(images[0], "1.0", "latest").kept == {"latest": "2.0"}


def test_latest_ends_on_a_newer_version_that_was_tagged_before_the_older_release_began(desk, images):
    with proxy(desk.registry, lambda request: writes(request, "latest") and request.reply(400)) as host:
        assert outcome(desk, images[1].replace(desk.registry.host, host), "2.0", "latest")
    older, newer = (images[0], "1.0", "latest"), (images[1], "2.0", "latest")
    assert overtaken(desk, lambda request: writes(request, "latest"), older, newer) == ("", "")
    assert desk.named("latest") == digest(images[1])


def test_a_version_that_an_image_never_got_does_not_hold_latest_on_it(desk, images):
    desk.release(images[0], "1.0", "latest")
    with proxy(desk.registry, lambda request: writes(request, "3.0") and request.reply(400)) as host:
        assert outcome(desk, images[0].replace(desk.registry.host, host), "3.0", "latest")
    desk.release(images[0], "4.0")
    desk.release(images[1], "2.0", "latest")
    assert desk.named("latest") == digest(images[1])


def test_a_pass_does_not_outweigh_a_failure_that_came_while_it_ran(desk):
    began = desk.report(name := desk.image(desk.registry.host))
    api.attach(desk.report(name, "failed"))
    api.attach(replace(began, created=now()))
    assert "failed: gpu" in outcome(desk, name, "1.0")
    api.attach(desk.report(name))
    assert outcome(desk, name, "1.0") == ""
