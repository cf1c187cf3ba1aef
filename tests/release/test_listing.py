"""The `releases` command, and rolling back."""

from dataclasses import replace

import pytest
from support import dialects
from support.releasing import digest
from support.servers import proxy

from imgkit import api
from imgkit.facts.trial import Trial
from imgkit.registry import artifacts
from imgkit.registry.client import Registries
from imgkit.registry.reference import Reference
from imgkit.release import evidence

OTHER_CHECKS = [{"file": "/etc"}]


@pytest.fixture
def host(desk):
    return desk.registry.host


@pytest.fixture
def app(desk, host):
    return f"{host}/{desk.prefix}/app"


def test_each_version_and_nightly_is_listed_with_its_verdict(project, desk, host, app):
    desk.release(desk.verified(host), "1.9.0", "1.9")
    desk.release(newest := desk.verified(host, "skipped"), "1.10.0", "latest", allow_skipped=True)
    desk.image(host, "0.1", "app")
    desk.verified(host, "failed", tag="nightly-20260101-0000000f", repository="app")
    night = Reference.parse(desk.verified(host, tag="nightly-20260102-0000000a", repository="app"))
    Registries().set_tag(night.tagged("nightly"), Registries().manifest(night))

    listing = project.run("releases", app, "--json", env={"DOCKER_HOST": "unix:///none"}).json
    rows = [*listing["versions"], *listing["nightlies"]]
    assert [(row["tag"], row["verdict"], row["released"], row["also"], row["detail"]) for row in rows] == [
        ("1.10.0", "skipped", True, ["latest"], "gpu"),
        ("1.9.0", "passed", True, ["1.9"], ""),
        ("0.1", "unverified", False, [], ""),
        ("nightly-20260102-0000000a", "passed", False, ["nightly"], ""),
        ("nightly-20260101-0000000f", "failed", False, [], "gpu"),
    ]
    lines = [" ".join(line.split()) for line in project.run("releases", app).out.splitlines()]
    assert lines[0].endswith(f" amd64 {digest(newest)[7:19]} also latest; skipped: gpu; trial: never tried")
    assert "no release record" in lines[2]


def test_a_stored_report_is_printed(project, desk, host, app):
    api.attach(report := desk.report(name := desk.image(host)))
    desk.release(name, "1.0", "latest")
    assert api.Report.from_json(project.run("releases", app, "--report", "1.0", "--json").json) == report
    shown = project.run("releases", app, "--report", "latest").out
    assert "with the hardware" in shown
    assert "gpu" in shown


def test_a_stored_report_says_what_its_trial_lacked(project, desk, host, app):
    trial = Trial(outcome="incomplete", reached="it exited", cause="KeyError: 'REGION'", supply="Set REGION.")
    api.attach(replace(desk.report(name := desk.image(host)), trial=trial))
    desk.release(name, "1.0")
    assert "KeyError: 'REGION'. Set REGION." in project.run("releases", app, "--report", "1.0").out


def test_what_cannot_be_listed_or_printed_is_explained(desk, host, app):
    desk.image(host, "1.0", "app")
    for reason, call in {
        "(?s)has no tag 1.00.*1.0": lambda: api.stored_reports(app, "1.00"),
        "no report is stored": lambda: api.stored_reports(app, "1.0"),
        "has no image for arm64": lambda: api.stored_reports(app, "1.0", arch="arm64"),
        "is not a tag": lambda: api.stored_reports(app, "../1.0"),
        "a repository is wanted": lambda: api.releases(f"{app}:1.0"),
        "no registry is asked": lambda: api.releases("imgkit/app"),
        "start at 1": lambda: api.releases(app, page=0),
    }.items():
        with pytest.raises(api.ImgkitError, match=reason):
            call()


def test_a_report_that_cannot_be_read_spoils_only_its_own_row(desk, host, app):
    for version in ("1.0", "2.0"):
        desk.release(desk.verified(host), version)
    image = Registries().image(Reference.parse(f"{app}:1.0"), "amd64")
    artifacts.attach(Registries(), image.reference, image.manifest, evidence.REPORT, b"[", {})
    assert [row.verdict for row in api.releases(app).versions] == ["passed", "unreadable"]


def test_a_moving_tag_is_listed_as_no_version_whatever_it_looks_like(desk, host, app):
    desk.release(desk.verified(host), "1.0.0", "1.0")
    desk.release(desk.verified(host), "1.0.1", "1.0")
    desk.release(desk.verified(host), "spring", "stable")
    assert {row.tag: row.also for row in api.releases(app).versions} == {
        "1.0.1": ("1.0",),
        "1.0.0": (),
        "spring": ("stable",),
    }


@pytest.mark.parametrize(("size", "link"), [(700, True), (1000, False)])
def test_a_page_costs_no_more_among_thousands_of_tags(desk, host, size, link):
    for version in ("1.0", "2.0", "3.0"):
        desk.release(desk.verified(host), version)

    def second_page(others):
        paging = dialects.paged_tags(desk.registry, size, link, [f"0.{number}" for number in range(others)])
        with proxy(desk.registry, log := dialects.Log(), paging) as there:
            listing = api.releases(f"{there}/{desk.prefix}/app", limit=1, page=2)
        assert ([row.tag for row in listing.versions], listing.more) == (["2.0"], 1 + others)
        return sum(kind != "tags" for _, _, kind, _ in log)

    assert second_page(2500) == second_page(0)


@pytest.fixture
def rolled_on(desk, host, app):
    """1.0 and 2.0 are released, and the checks have changed since. Gives the report of 1.0."""
    api.attach(report := desk.report(name := desk.image(host), "skipped"))
    desk.release(name, "1.0", "latest", allow_skipped=True)
    desk.release(desk.verified(host), "2.0", "latest")
    desk.check(OTHER_CHECKS)
    return report


def test_a_rollback_rests_on_the_checks_of_its_release(project, desk, app, rolled_on):
    arguments = ("--image", f"{app}:1.0", "--to", app, "--version", "1.0", "--also", "latest", "--allow-older")
    assert "those that 1.0 was released with" in project.run("release", "app", *arguments).out
    assert desk.named("latest") == desk.named("1.0")
    assert desk.release(f"{app}:2.0", "2.0", "latest").from_record
    assert desk.named("latest") == desk.named("2.0")


def test_a_record_vouches_for_no_other_version_repository_or_target(project, desk, host, app, rolled_on):
    with pytest.raises(api.ReleaseError, match="other checks"):
        desk.release(f"{app}:1.0", "3.0", allow_older=True)
    desk.repository = "other"
    with pytest.raises(api.ReleaseError, match="other checks"):
        desk.release(f"{app}:1.0", "1.0", allow_older=True)
    desk.repository, desk.recipe = "app", project.load(name="other", base="scratch", checks=OTHER_CHECKS)
    with pytest.raises(api.ReleaseError, match="has no report as other"):
        desk.release(f"{app}:1.0", "1.0", allow_older=True)


@pytest.mark.parametrize("checks", ["then", "now"])
def test_a_failure_since_the_release_stops_a_rollback(desk, app, rolled_on, checks):
    fields = {"checks_hash": rolled_on.checks_hash} if checks == "then" else {}
    api.attach(desk.report(f"{app}@{desk.named('1.0')}", "failed", **fields))
    with pytest.raises(api.ReleaseError, match="failed: gpu"):
        desk.release(f"{app}:1.0", "1.0", "latest", allow_older=True)
    assert desk.named("latest") == desk.named("2.0")
    assert api.releases(app).versions[1].verdict == "failed"


def test_a_signed_rollback_needs_the_signed_report_of_then(desk, host, app, keys):
    ours, other = keys
    api.attach(desk.report(name := desk.image(host)), sign=ours.private)
    desk.release(name, "1.0", require_signed=ours.public)
    desk.check(OTHER_CHECKS)
    assert desk.release(f"{app}:1.0", "1.0", "latest", allow_older=True, require_signed=ours.public).from_record
    with pytest.raises(api.ReleaseError, match="other checks"):
        desk.release(f"{app}:1.0", "1.0", require_signed=ours.public)
    with pytest.raises(api.ReleaseError, match="has no report"):
        desk.release(f"{app}:1.0", "1.0", allow_older=True, require_signed=other.public)
