"""The whole path, from a nightly image to a rollback, on each kind of registry that `support.dialects` imitates."""

import contextlib

import pytest
from support import dialects
from support.images import unique
from support.releasing import digest
from support.servers import log_in, proxy

from imgkit import api

DIALECTS = {
    "image configs only": lambda _: [dialects.only_image_configs],
    "referrers": lambda _: [dialects.Referrers()],
    "referrers by config": lambda _: [dialects.Referrers(by_config=True)],
    **{
        f"referrers answer {status}": lambda _, status=status: [dialects.referrers_answer(status)]
        for status in (400, 401, 405, 406)
    },
    "referrers ask for a login": lambda _: [dialects.tokens, dialects.referrers_answer(401, challenged=True)],
    "referrers stay empty": lambda _: [dialects.empty_referrers],
    "new repositories answer 401": lambda registry: [dialects.tokens, dialects.hides_new_repositories(registry)],
    "absent tags answer 403": lambda _: [dialects.tokens, dialects.denies_absent_tags],
    "immutable tags": lambda registry: [dialects.immutable(registry)],
    "busy": lambda _: [dialects.busy_at_first()],
    "drops a location": lambda _: [dialects.drops_a_location()],
}


@pytest.fixture(params=DIALECTS)
def host(request, desk, docker_config):
    with proxy(desk.registry, *DIALECTS[request.param](desk.registry)) as host:
        log_in(docker_config, host)
        yield host


@pytest.fixture(scope="module")
def base(tiny, shared_registry):
    return shared_registry.publish(tiny, f"{unique()}:1")


@pytest.mark.slow
def test_a_night_a_verification_a_release_and_a_rollback(desk, host, base, tmp_path, monkeypatch):
    @contextlib.contextmanager
    def elsewhere():
        """So that only the registry carries evidence from one command to the next."""
        with monkeypatch.context() as patch:
            patch.setenv("XDG_STATE_HOME", str(tmp_path / unique()))
            yield

    desk.check(desk.CHECKS, base)
    prefix, app = f"{host}/{desk.prefix}/nights", f"{host}/{desk.prefix}/app"
    with elsewhere():
        [night] = api.nightly([desk.recipe], prefix)
    assert (night.status, night.error) == ("published", "")
    assert api.plan([desk.recipe], prefix)[0].reasons == ()
    with pytest.raises(api.ReleaseError, match="device checks were skipped"):
        desk.release(night.image, "1.0")
    with elsewhere():
        api.attach(api.verify(desk.recipe, night.image, device=True))
    desk.release(night.image, "1.0", "latest")
    assert desk.release(night.image, "1.0", "latest").already_released

    newer = desk.verified(host)
    assert desk.release(newer, "2.0", "latest").previous == "1.0"
    assert desk.release(f"{app}:1.0", "1.0", "latest").kept == {"latest": "2.0"}
    desk.check([*desk.CHECKS, {"file": "/etc"}], base)
    assert desk.release(f"{app}:1.0", "1.0", "latest", allow_older=True).from_record
    assert [desk.named(tag) for tag in ("1.0", "latest", "2.0")] == [*[digest(night.image)] * 2, digest(newer)]

    api.attach(desk.report(f"{app}@{digest(newer)}", "failed"))
    with pytest.raises(api.ReleaseError, match="failed: gpu"):
        desk.release(f"{app}:2.0", "2.0", "latest")
    listed = [(row.tag, row.verdict, row.also) for row in api.releases(app).versions]
    assert listed == [("2.0", "failed", ()), ("1.0", "passed", ("latest",))]
