"""The verdict on each finding, and the results that show it. test_policy.py has the cases that need an image."""

from dataclasses import replace

import pytest

from imgkit.facts.trial import Trial
from imgkit.guest.probe.read.application import Application, Entry, Imported
from imgkit.guest.probe.read.metadata import Metadata, Package
from imgkit.guest.probe.read.start import PythonCode, Start
from imgkit.recipe.keys import Accepted
from imgkit.util.findings import Finding
from imgkit.verify import policy

FAULT = Finding("fault", "missing-library", "/a.so", "needs libb.so")
NOTE, START = replace(FAULT, severity="note"), replace(FAULT, kind="entrypoint")


def every(faults):
    return faults


def none(faults):
    return []


def never(faults):
    raise AssertionError("it is slow, and decides nothing here")


def accept(rule="missing-library", subject="/a.so"):
    return Accepted(rule=rule, subject=subject, why="It is unused.")


def verdicts(findings, accepted=(), strict=False, relied_on=none, inherited=none, disproved=none, used=()):
    judged = policy.judge(findings, accepted, strict, policy.Filters(relied_on, inherited, disproved), used)
    return [each.verdict for each in judged]


@pytest.mark.parametrize(
    ("finding", "keys", "verdict"),
    [
        (FAULT, {}, "failed"),
        (FAULT, {"inherited": every}, "warning"),
        (FAULT, {"relied_on": every, "inherited": never}, "failed"),
        (FAULT, {"strict": True, "relied_on": never, "inherited": never}, "failed"),
        (FAULT, {"accepted": [accept()], "strict": True, "relied_on": never}, "accepted"),
        (FAULT, {"disproved": every}, "note"),
        (FAULT, {"inherited": every, "disproved": every}, "warning"),
        (NOTE, {"strict": True, "relied_on": never}, "note"),
        (START, {"inherited": every}, "failed"),
        (replace(FAULT, kind="credential"), {"inherited": every}, "failed"),
    ],
)
def test_what_decides_a_verdict(finding, keys, verdict):
    assert verdicts([finding], **keys) == [verdict]


@pytest.mark.parametrize(
    ("application", "requires", "is_unused"),
    [
        (Application(files=("/main.py",)), [], True),
        (Application(files=("/main.py",)), ["Qu_Dida>=1; extra == 'all'"], False),
        (Application(files=("/main.py",), imports=(Imported("qudida.core", (), 2),)), [], False),
        (Application(files=("/main.py",), loads_by_name=True), [], False),
        (Application(), [], False),
    ],
)
def test_a_broken_package_is_unused_only_if_nothing_could_import_it(application, requires, is_unused):
    fault = replace(FAULT, kind="missing-module", packages=("qu-dida",), imports=("qudida",))
    start = Start(code=(PythonCode(Entry("script", "/main.py"), False, application),))
    metadata = Metadata([Package("other", "1", "/", requires, False, None)], {}, "x86_64", {})
    assert policy.unused([fault, FAULT], start, metadata) == [fault] * is_unused
    filters = policy.Filters(none, none, unused=every)
    assert [each.verdict for each in policy.judge([fault], (), False, filters)] == ["warning"]


def test_each_finding_gets_its_own_verdict_and_reason():
    other = replace(FAULT, subject="/c.so")
    filters = policy.Filters(none, lambda faults: faults[1:])
    ours, theirs, minor = policy.judge([FAULT, other, replace(NOTE, minor=True)], (), False, filters)
    assert (ours.verdict, ours.why, ours.minor) == ("failed", "the recipe's steps caused it", False)
    assert (theirs.verdict, minor.minor) == ("warning", True)


def test_an_entry_of_accept_that_nothing_uses_is_a_warning():
    idle = accept(subject="/gone.so")
    assert verdicts([FAULT], [accept(), idle]) == ["accepted", "warning"]
    assert verdicts([FAULT], [accept(), idle], used=[idle]) == ["accepted"]


@pytest.mark.parametrize(
    ("written", "subject", "matches"),
    [
        ("/opt/*", "/opt/a/b.so", True),
        ("/opt/[a].so", "/opt/[a].so", True),
        ("torchvision", "torchvision 0.24", True),
        ("torchvision 0.23", "torchvision 0.24", False),
        ("jwt", "jwt and pyjwt", False),
    ],
)
def test_which_subjects_an_entry_matches(written, subject, matches):
    assert policy.matches(accept(subject=written), "missing-library", subject) == matches
    assert not policy.matches(accept(subject=written), "missing-symbol", subject)


def test_the_base_has_a_fault_only_if_its_own_says_as_much():
    more = replace(FAULT, evidence="needs libb.so, libc.so and 2 more")
    assert policy.among([FAULT, replace(more, evidence="needs libb.so, libc.so and 1 more")], [more])[1:]
    assert policy.among([FAULT], [FAULT]) == [FAULT]
    for earlier in (NOTE, START, replace(FAULT, subject="libb.so", evidence="needs /a.so")):
        assert policy.among([FAULT], [earlier]) == []
    for ours in (more, replace(FAULT, files=("/d.so",)), replace(FAULT, packages=("d",))):
        assert policy.among([ours], [FAULT]) == []


def shown(result):
    return result.name, result.status, [(each.subject, each.expected, each.ok) for each in result.comparisons]


def test_the_start_shows_its_own_findings_but_those_that_were_disproved():
    sound = ("start", "passed", [("program", "can start", True)])
    others = [replace(FAULT, verdict="failed"), replace(START, verdict="note", minor=True)]
    assert shown(policy.start_result("start", "start", others)) == sound
    for verdict, status in (("failed", "failed"), ("accepted", "passed")):
        result = policy.start_result("start", "start", [replace(START, verdict=verdict)])
        assert shown(result) == ("start", status, [("program", "can start", False)])


def test_each_rule_with_a_fault_has_a_result_and_else_there_is_one_for_all():
    idle = Finding("note", "accept", "an entry", "matches no finding", verdict="warning")
    silent = [replace(NOTE, verdict="note"), replace(START, verdict="failed")]
    sound = ("rules", "passed", [("7 rules", "no fault", True)])
    assert list(map(shown, policy.rule_results(silent, 7))) == [sound]
    assert list(map(shown, policy.rule_results([idle], 7))) == [
        sound,
        ("accept", "passed", [("an entry", "a finding", False)]),
    ]
    for verdict, status in (("failed", "failed"), ("warning", "passed")):
        [result] = policy.rule_results([replace(FAULT, verdict=verdict)], 7)
        assert shown(result) == ("rule missing-library", status, [("/a.so", "no fault", False)])


@pytest.mark.parametrize(
    ("outcome", "status", "missed"),
    [
        ("ran", "passed", []),
        ("failed", "failed", ["it stopped"]),
        ("incomplete", "passed", ["incomplete: it stopped"]),
        ("skipped", "passed", ["skipped: it stopped"]),
    ],
)
def test_only_a_failed_trial_fails_and_only_one_that_ran_has_no_warning(outcome, status, missed):
    trial = Trial(outcome=outcome, reached="it stopped", log="a line")
    result = policy.trial_result(trial)
    assert (result.status, [each.observed for each in result.misses], result.output) == (status, missed, "a line")
    warned = policy.trial_result(replace(trial, warnings=("odd",)))
    assert (warned.status, warned.misses[-1].observed) == (status, "odd")
