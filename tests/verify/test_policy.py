"""Which faults count, `accept`, and what is remembered. The images are folders."""

import json
import os
from dataclasses import replace

import pytest
from support.roots import SITE, compiled, deb, wheel

from imgkit import api, vendors
from imgkit.dockerfile.input_hash import input_hash
from imgkit.facts import shared_requests
from imgkit.facts.request import Answer, Request, read
from imgkit.guest.probe.read import package
from imgkit.release import gate
from imgkit.release.nightly import Outcome
from imgkit.util.errors import ReleaseError, UsageError
from imgkit.verify import policy
from imgkit.verify.collect import cache
from imgkit.verify.collect.cache import AnswerCache
from imgkit.verify.fingerprint import checks_hash
from imgkit.verify.report import Report

DEP = ("int dep(void) { return 1; }", "libdep.so.1")
USES_DEP = "int dep(void); int PyInit_ext(void) { return dep(); }"
BROKEN = compiled(USES_DEP, "", (DEP,))
PLUGIN = "/opt/vendor/plugins/libmpi.so"
KERNELS = wheel("fast-kernels", "1.0", {"kernels/__init__.py": "", "kernels/ext.so": BROKEN})
ACCEPT = {"rule": "missing-library", "subject": "/opt/vendor/plugins/*", "why": "Only MPI needs it."}


@pytest.fixture
def judged(root, project):
    def judge(base, added=None, strict=False, command=(), **keys):
        recipe = project.load(base="debian:13", **keys)
        image = root({path: each for path, each in (base | (added or {})).items() if each is not None})
        return policy.judge(
            [each for each in image.findings(command=command) if each.severity == "fault"],
            recipe.settings.accept,
            strict,
            policy.Filters(
                lambda faults: policy.relied_on(faults, recipe, image.overview(command=command), "amd64", image.answer),
                lambda faults: policy.among(faults, root(base).findings()),
            ),
        )

    return judge


def verdict(judged):
    return " ".join(each.verdict for each in judged)


def test_a_fault_of_the_base_warns_unless_all_count(judged):
    assert verdict(judged({PLUGIN: BROKEN} | KERNELS)) == "warning warning"
    assert verdict(judged({PLUGIN: BROKEN}, strict=True)) == "failed"


@pytest.mark.parametrize(
    ("base", "step"),
    [
        ({}, {PLUGIN: BROKEN}),
        ({PLUGIN: BROKEN, "/usr/lib/libdep.so.1": compiled(*DEP)}, {"/usr/lib/libdep.so.1": None}),
        ({PLUGIN: BROKEN, "/usr/lib/libdep.so.1": compiled(*DEP)}, {"/usr/lib/libdep.so.1": compiled("", DEP[1])}),
        ({PLUGIN: BROKEN}, {PLUGIN: compiled("", "", (DEP, "libmore.so"))}),
        (wheel("six", "1.16.0"), wheel("six", "1.17.0")),
    ],
)
def test_what_a_step_adds_removes_or_replaces_counts(judged, base, step):
    [found] = judged(base, step)
    assert (found.verdict, found.why) == ("failed", "the recipe's steps caused it")


def test_a_step_that_cures_half_of_a_fault_has_not_caused_the_rest(judged):
    base = {PLUGIN: compiled("", "", (DEP, "libmore.so"))}
    assert verdict(judged(base, {"/usr/lib/libdep.so.1": compiled(*DEP)})) == "warning"


@pytest.mark.parametrize(
    "keys",
    [
        {"hold": ["Fast_Kernels"]},
        {"steps": [{"pip": ["fast-kernels"]}]},
        {"steps": [{"patch": {"name": "a", "package": "kernels", "file": "a.py", "find": "a", "replace": "b"}}]},
        {"checks": [{"package": "fast-kernels"}]},
        {"checks": [{"python": "kernels.ops"}]},
        {"checks": [{"python": {"code": "import os, kernels as k"}}]},
        {"checks": [{"command": "python3 -c 'from kernels import a'"}]},
        {"checks": [{"elf": "package:kernels/ext.so"}]},
        {"hold": ["server"]},
        {"command": ["/opt/venv/bin/server"]},
    ],
)
def test_a_fault_of_the_base_counts_in_what_the_recipe_relies_on(judged, keys):
    server = wheel("server", "1", {"../../../bin/server": ""}, ["middle[fast]"]) | {"/bin/sh": (b"\x7fELF", 0o755)}
    server = {path: each for path, each in server.items() if ".." not in path}
    middle = wheel("middle", "1", requires=["fast-kernels; extra == 'fast'"])
    base = KERNELS | server | middle | {"/opt/venv/bin/server": ("#!/bin/sh\n", 0o755), PLUGIN: BROKEN}
    found = {each.subject: each.verdict for each in judged(base, **keys)}
    assert found == {f"{SITE}/kernels/ext.so": "failed", PLUGIN: "warning"}


@pytest.mark.parametrize("marker", ["extra == 'fast'", "sys_platform == 'win32'", "python_version < '3.9'"])
def test_a_requirement_that_does_not_apply_is_not_relied_on(judged, marker):
    base = KERNELS | wheel("server", "1", requires=[f"fast-kernels; {marker}"])
    assert verdict(judged(base, hold=["server"])) == "warning"


def test_a_requirement_that_applies_with_or_without_its_extra_is_relied_on(judged):
    base = KERNELS | wheel("server", "1", requires=["fast-kernels; extra == 'fast' or sys_platform == 'linux'"])
    assert verdict(judged(base, hold=["server"])) == "failed"


@pytest.mark.parametrize("folder", ["/usr/lib", "/opt/off-the-path"])
def test_a_library_that_is_linked_through_another_is_relied_on(judged, folder):
    low = compiled("", "liblow.so", (DEP,))
    base = {f"{folder}/liblow.so": low, f"{folder}/libmid.so": compiled("", "libmid.so", ("liblow.so",))}
    base |= wheel("pkg", "1", {"pkg/ext.so": compiled("", "", ("libmid.so",))})
    base |= deb("libtop", "1", {"/usr/lib/libtop.so": compiled("", "", ("libmid.so",))})
    for keys, expected in (
        ({}, "warning"),
        ({"hold": ["pkg"]}, "failed"),
        ({"steps": [{"apt": ["libtop"]}]}, "failed"),
    ):
        assert {each.subject: each.verdict for each in judged(base, **keys)}[f"{folder}/liblow.so"] == expected


def test_a_fault_in_a_packages_metadata_counts_by_its_name(judged):
    base = wheel("six", "1.16.0") | wheel("six", "1.17.0") | wheel("server", "1", requires=["six"])
    assert (verdict(judged(base)), verdict(judged(base, hold=["server"]))) == ("warning", "failed")


def test_a_fault_whose_origin_cannot_be_told_counts(root):
    def untold(_):
        raise policy.UnknownOriginError("no base")

    [found] = policy.judge(root({PLUGIN: BROKEN}).findings(), (), False, policy.Filters(lambda _: [], untold))
    assert (found.verdict, found.why) == ("failed", "it may be the recipe's: no base")


def test_an_accepted_fault_shows_its_reason_and_an_idle_entry_warns(judged):
    [found] = judged({}, {PLUGIN: BROKEN}, strict=True, accept=[ACCEPT])
    assert found.verdict == "accepted"
    assert found.text.endswith("Accepted: Only MPI needs it.")
    for wrong in ({"subject": "/opt/other/*"}, {"rule": "missing-symbol"}):
        fault, idle = judged({}, {PLUGIN: BROKEN}, accept=[ACCEPT | wrong])
        assert (fault.verdict, idle.verdict, idle.evidence) == ("failed", "warning", "matches no finding")


def test_accept_adds_up_through_extends_and_variants_and_changes_no_image(project):
    def entry(subject):
        return [ACCEPT | {"subject": subject}]

    project.recipe(name="parent", base="debian:13", accept=entry("a"), variants={"big": {"accept": entry("b")}})
    project.recipe(extends="parent", accept=entry("c"), variants={"big": {"accept": entry("d")}})
    assert [each.subject for each in api.load("app:big").settings.accept] == ["a", "b", "c", "d"]
    assert project.run("show", "app", "--json").json["accept"] == entry("a") + entry("c")
    plain, accepting = project.load(base="debian:13"), project.load(base="debian:13", accept=[ACCEPT])
    assert input_hash(plain) == input_hash(accepting)
    assert checks_hash(plain) != checks_hash(accepting)


@pytest.mark.parametrize(
    ("change", "words"), [({"rule": "missing-libary"}, "Did you mean 'missing-library'"), ({"why": " "}, "'why'")]
)
def test_a_wrong_entry_of_accept_is_refused(project, change, words):
    with pytest.raises(UsageError, match=words):
        project.load(base="debian:13", accept=[ACCEPT | change])


def report_of(recipe, judged):
    results = (policy.start_result("start", "start", judged), *policy.rule_results(judged, 1))
    names = dict.fromkeys(("image", "reference", "arch", "platform"), "a")
    return Report(target="app", passed=True, checks_hash=checks_hash(recipe), results=results, **names)


def test_the_rules_and_the_start_alone_are_no_evidence_for_a_release(project):
    recipe = project.load(base="debian:13")
    with pytest.raises(ReleaseError, match="nothing was checked"):
        gate.judge(recipe, "app", [report_of(recipe, [])], allow_skipped=False)


@pytest.mark.parametrize("strict", [False, True])
def test_every_form_of_a_report_has_the_evidence_and_the_cure(judged, strict):
    found = judged({PLUGIN: BROKEN}, strict=strict)
    report = report_of(api.load("app"), found)
    nightly = api.nightly_summary([Outcome("app", "published", report=report)])
    for text in (api.junit([report]), api.html([report]), nightly):
        assert "needs libdep.so.1, which the image does not have. Install that" in text
    assert "libdep" not in str(found[0].redacted(lambda text: text.replace("libdep", "****")))


def test_a_fault_that_a_real_import_disproves_is_a_note_that_nobody_sees(root):
    sifts = policy.Filters(lambda faults: faults, lambda _: [], disproved=lambda faults: faults)
    [found] = policy.judge(root(KERNELS).findings(), (), False, sifts)
    assert (found.verdict, found.minor) == ("note", True)


def test_the_trials_settings_are_among_what_a_report_is_for(project):
    changes = ({}, {"args": ["a"]}, {"env": {"A": "1"}}, {"timeout": 5}, {"skip": "It migrates."})
    hashes = [checks_hash(project.load(base="debian:13", trial=each)) for each in changes]
    assert len(set(hashes)) == len(changes)
    assert len({input_hash(project.load(base="debian:13", trial=each)) for each in changes}) == 1
    assert hashes[0] == checks_hash(project.load(base="debian:13"))


def test_facts_are_remembered_for_their_image_and_question_alone(root, project):
    request = shared_requests.native_libraries(vendors.builtin())
    answer = root(KERNELS).answer(request)
    AnswerCache("one").put([(request, answer)])
    assert AnswerCache("one").get(request) == answer
    assert AnswerCache("two").get(request) is None
    assert AnswerCache("one").get(replace(request, question=replace(request.question, args=([], [], [])))) is None


def test_an_answer_through_the_entrypoint_is_not_recalled(project):
    request = Request(read(package.gather, "a"), entrypoint=True)
    AnswerCache("one").put([(request, Answer([]))])
    assert AnswerCache("one").get(request) is None


@pytest.mark.parametrize("damage", ["", '{"found": [1', "[]", json.dumps({"error": "", "found": 7})])
def test_a_damaged_memory_is_a_miss(project, tmp_path, damage):
    request = Request(read(package.gather, "a"))
    AnswerCache("one").put([(request, Answer([]))])
    [path] = (tmp_path / "state/imgkit/facts").iterdir()
    path.write_text(damage)
    assert AnswerCache("one").get(request) is None


def test_memory_is_bounded_and_forgets_what_was_used_longest_ago(project, tmp_path, monkeypatch):
    memory, asked = AnswerCache("one"), [Request(read(package.gather, name)) for name in "abc"]
    monkeypatch.setattr(cache._CACHE, "max_bytes", 1_000_000)
    for request in asked:
        memory.put([(request, Answer([], stdout="x" * 100_000))])
    for path in (tmp_path / "state/imgkit/facts").iterdir():
        os.utime(path, (0, 0))
    assert memory.get(asked[0]) and memory.get(asked[2])
    monkeypatch.setattr(cache._CACHE, "max_bytes", 250_000)
    memory.put([])
    assert [bool(memory.get(each)) for each in asked] == [True, False, True]
