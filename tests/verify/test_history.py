"""Which of an image's reports counts, whatever the clocks say."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.reports import after, report

from imgkit.verify import history
from imgkit.verify.report import Result

EARLY, NOON, LATE = (f"2030-01-01T{hour}:00:00+00:00" for hour in ("06", "12", "18"))


def standing(*reports):
    """The same in whichever order they are found."""
    assert history.standing(reports) == history.standing(reports[::-1])
    return history.standing(reports)


@pytest.mark.parametrize("clock", [EARLY, LATE])
def test_the_report_that_has_seen_the_other_counts(clock):
    for verdict in (True, False):
        first = report(passed=verdict, created=NOON)
        for then in (True, False):
            second = after(first, passed=then, created=clock)
            assert standing(first, second) is second
            assert history.in_order([second, first]) == [first, second]


@pytest.mark.parametrize("clock", [EARLY, LATE])
def test_a_failure_that_no_pass_has_seen_counts(clock):
    passed, failed = report(created=NOON), report(passed=False, created=clock)
    again = after(passed, created=LATE)
    assert standing(passed, again, failed) is failed
    assert history.in_order([failed, again, passed]) == [passed, again, failed]


def test_a_failure_that_only_another_failure_has_seen_is_still_open():
    first = report(passed=False, created=EARLY)
    second, passed = after(first, created=NOON), after(report(created=EARLY), created=LATE)
    assert history.in_order([second, first, passed]) == [passed, first, second]


def test_only_a_pass_on_the_hardware_outweighs_a_failure_there():
    failed = report(passed=False, device=True, created=EARLY)
    without = after(failed, passed=True, device=False, created=NOON)
    assert standing(failed, without) is failed
    there = after(without, device=True, created=LATE)
    assert standing(failed, without, there) is there


def test_a_pass_on_the_hardware_outlasts_a_later_one_without():
    there = report(device=True, created=EARLY)
    assert standing(there, after(there, device=False, created=LATE)) is there


def test_reports_from_before_they_named_what_they_had_seen_go_by_their_times():
    old = report(seen=None, passed=False, created=NOON)
    assert standing(old, later := replace(old, passed=True, created=LATE)) is later
    assert standing(old, replace(old, passed=True, created=EARLY)) is old
    assert standing(old, replace(old, passed=True)) is old
    assert standing(new := report(passed=False, created=EARLY), later) is new
    assert standing(new := report(created=EARLY), later) is new


def test_a_report_keeps_its_id_when_a_registry_adds_its_layers():
    first = report(created=NOON)
    assert history.report_id(replace(first, layers=("sha256:0",), reference="elsewhere")) == history.report_id(first)
    assert history.report_id(replace(first, passed=False)) != history.report_id(first)


@given(st.lists(st.tuples(st.booleans(), st.booleans(), st.sampled_from([EARLY, NOON, LATE])), min_size=1, max_size=6))
def test_in_any_chain_a_pass_counts_only_if_it_answers_each_failure(runs):
    chain = []
    for passed, device, created in runs:
        fields = {"passed": passed, "device": device, "created": created}
        chain.append(after(*chain, **fields) if chain else report(**fields))
    answered = (
        any(later.passed and later.device >= each.device for later in chain[at:])
        for at, each in enumerate(chain)
        if not each.passed
    )
    assert standing(*chain).passed == all(answered)


def test_a_failure_under_other_checks_is_open_until_a_pass_has_seen_it_and_has_run_its_check():
    failed = report(passed=False, checks_hash="old", results=(Result("gpu", "command", "failed"),), created=EARLY)
    unaware = report(created=NOON)
    assert history.open_failure([failed, unaware], unaware) is failed
    assert history.open_failure([replace(failed, checks_hash=unaware.checks_hash), unaware], unaware) is None
    assert history.open_failure([replace(failed, passed=True), unaware], unaware) is None

    ran = after(failed, passed=True, checks_hash="new", results=(), created=NOON)
    skipped = replace(ran, results=(Result("gpu", "command", "skipped"),))
    assert [history.open_failure([failed, each], each) for each in (ran, skipped)] == [None, failed]
    assert history.open_failure([failed, skipped, replace(ran, device=True, created=LATE)], skipped) is None
