"""The search for the changes that fail, against checks whose truth is known."""

import itertools
import random

import pytest

from imgkit.bisection.search import OutOfTimeError, Search

FORTY = [f"p{number:02}" for number in range(40)]


def search(fails, changes=FORTY, needs=(), **options):
    mixes = []
    found = Search(changes, dict(needs), lambda mix: mixes.append(mix) or fails(mix), **options).run()
    assert found.runs + found.repeats == len(mixes)
    return found, mixes


@pytest.mark.parametrize("hint", [None, "p17", "p39"])
def test_one_culprit_among_forty_is_named_in_eight_runs(hint):
    for culprit in FORTY:
        found, _ = search(lambda mix, culprit=culprit: culprit in mix, hint=lambda: hint)
        assert (found.culprits, found.rest, found.runs <= 8) == (((culprit,),), set(FORTY) - {culprit}, True)
        assert found.runs + found.repeats <= (8 if hint == culprit else 15)


def test_two_that_fail_only_together_are_both_named():
    for pair in itertools.combinations(FORTY[::3], 2):
        assert search(set(pair).issubset)[0].culprits == (pair,)


def test_two_that_each_fail_are_named_apart():
    found, _ = search(lambda mix: "p03" in mix or {"p10", "p30"} <= mix)
    assert (found.culprits, len(found.rest)) == ((("p03",), ("p10", "p30")), 37)


@pytest.mark.parametrize(
    ("culprit", "named", "held"),
    [
        ("p01", ("p01", "p02"), {"p00", "p01", "p02"}),
        ("p00", ("p00",), {"p00"}),
        ("p03", ("p03",), {"p00", "p01", "p02", "p03"}),
    ],
)
def test_no_mix_has_a_change_without_those_that_it_needs(culprit, named, held):
    needs = {"p00": ["p01"], "p01": ["p02", "p03"], "p02": ["p01"]}
    found, mixes = search(lambda mix: culprit in mix, needs=needs)
    assert (found.culprits, set(FORTY) - found.rest) == ((named,), held)
    assert all(set(needs.get(each, ())) <= mix for mix in mixes for each in mix)


@pytest.mark.parametrize("share", [0.1, 0.3, 0.5, 0.7])
@pytest.mark.parametrize("hint", [None, "p05"])
def test_a_check_that_fails_at_random_is_hardly_ever_blamed_on_a_change(share, hint):
    chance = random.Random(1)
    found = [search(lambda _: chance.random() < share, hint=lambda: hint, has_failed=True)[0] for _ in range(1000)]
    assert sum(each.outcome == "found" for each in found) <= 20
    assert sum(each.outcome == "flaky" for each in found) >= 850


def test_a_check_that_always_or_never_fails_names_nothing():
    assert [search(lambda _, fails=fails: fails)[0].outcome for fails in (True, False)] == ["good-fails", "passes"]
    assert search(lambda _: True, changes=[])[0].outcome == "good-fails"


def test_when_the_time_runs_out_the_culprit_is_among_the_suspects():
    left = iter(range(4))

    def fails(mix):
        if next(left, None) is None:
            raise OutOfTimeError
        return "p22" in mix

    found = Search(FORTY, {}, fails).run()
    assert (found.outcome, found.culprits, "p22" in found.suspects, len(found.suspects)) == ("timeout", (), True, 5)
