"""Which reports allow a release. Nothing here has an engine or a registry."""

from dataclasses import replace
from pathlib import Path

import pytest
from support.reports import after, report

from imgkit.registry import labels
from imgkit.release import gate
from imgkit.release.gate import UnprovenError
from imgkit.util.credentials import BUILD_SECRET
from imgkit.util.errors import ReleaseError
from imgkit.util.findings import Finding
from imgkit.verify.fingerprint import checks_hash
from imgkit.verify.mounts import Mounted
from imgkit.verify.options import Conditions, VerifyOptions
from imgkit.verify.report import Result
from imgkit.verify.store import Unreadable

CHECK, ON_DEVICE = Result("a file", "file", "passed"), Result("a kernel", "command", "skipped", device=True)


@pytest.fixture
def recipe(project):
    return project.load(base="debian:13", checks=[{"file": "/a"}])


@pytest.fixture
def passed(recipe):
    return report(checks_hash=checks_hash(recipe), results=(CHECK,))


def refusal(*arguments, **keys):
    with pytest.raises(ReleaseError) as raised:
        gate.judge(*arguments, **keys)
    return raised.value


def test_a_pass_of_this_target_with_todays_checks_allows_it(recipe, passed):
    others = [replace(passed, passed=False, target="other"), replace(passed, checks_hash="old")]
    assert gate.judge(recipe, "app", [passed, *others], allow_skipped=False) is passed


def test_a_failure_of_other_checks_stands_until_a_pass_has_seen_it(recipe, passed):
    failed = after(passed, passed=False, checks_hash="more", results=(replace(CHECK, status="failed"),))
    assert "failed: a file" in refusal(recipe, "app", [passed, failed], False).cause
    assert "failed: a file" in refusal(recipe, "app", [passed, failed], False, checks=passed.checks_hash).cause
    again = after(passed, failed)
    assert gate.judge(recipe, "app", [passed, failed, again], False) is again


def test_a_new_check_does_not_erase_a_failure_on_the_hardware(recipe, passed):
    failed = replace(
        passed, passed=False, device=True, checks_hash="old", results=(replace(ON_DEVICE, status="failed"),)
    )
    skipping, dropped = after(passed, failed, results=(CHECK, ON_DEVICE)), after(passed, failed)
    assert "failed: a kernel" in refusal(recipe, "app", [failed, skipping], allow_skipped=True).cause
    assert gate.judge(recipe, "app", [failed, dropped], allow_skipped=True) is dropped
    mended = after(failed, passed=True, results=(replace(ON_DEVICE, status="passed"),))
    assert gate.judge(recipe, "app", [failed, mended, skipping], allow_skipped=True) is skipping


def test_a_host_that_lacks_the_hardware_says_nothing_of_the_image(recipe, passed):
    lack = (Result("hardware", "device", "failed", device=True), replace(ON_DEVICE, status="failed"))
    wrong_host = after(passed, passed=False, results=(CHECK, *lack))
    assert gate.judge(recipe, "app", [passed, wrong_host], False) is passed
    assert "failed: hardware" in refusal(recipe, "app", [wrong_host], False).cause
    broken = replace(wrong_host, results=(replace(CHECK, status="failed"), *lack))
    assert "failed: a file" in refusal(recipe, "app", [passed, broken], False).cause


def test_what_other_programs_leave_in_a_mounted_folder_does_not_count(project):
    project.write("recipes/app/model/config.json", "{}")
    recipe = project.load(base="debian:13", trial={"mounts": [{"from": "model", "to": "/m"}]})
    recorded = [Conditions(recipe, "amd64", VerifyOptions()).mounts]
    for name in (".DS_Store", ".cache/huggingface/download/config.json.metadata", "vocab.txt"):
        project.write(f"recipes/app/model/{name}", "a")
        recorded.append(Conditions(recipe, "amd64", VerifyOptions()).mounts)
    assert [each == recorded[0] for each in recorded[1:]] == [True, True, False]


def test_a_new_name_does_not_erase_a_failure_on_the_hardware(recipe, passed):
    other = replace(ON_DEVICE, name="another kernel")
    results = (replace(ON_DEVICE, status="failed"), replace(other, status="passed"))
    failed = replace(passed, passed=False, device=True, checks_hash="old", results=results)
    renamed = after(passed, failed, results=(CHECK, other, replace(ON_DEVICE, name="the GPU works")))
    assert "failed: a kernel" in refusal(recipe, "app", [failed, renamed], allow_skipped=True).cause
    dropped = after(passed, failed, results=(CHECK, other))
    assert gate.judge(recipe, "app", [failed, dropped], allow_skipped=True) is dropped


@pytest.mark.parametrize("checks", ["", "old"])
def test_a_pass_on_a_host_without_the_secret_does_not_outweigh_its_leak(recipe, passed, checks):
    leak = Finding("fault", "credential", "/kept", BUILD_SECRET, "", verdict="failed")
    failed = replace(passed, passed=False, findings=(leak,), checks_hash=checks or passed.checks_hash)
    assert "Mend the step" in refusal(recipe, "app", [failed, after(passed, failed)], False).advice
    accepted = after(passed, failed, findings=(replace(leak, verdict="accepted"),))
    assert gate.judge(recipe, "app", [failed, accepted], False) is accepted


def test_a_pass_with_the_images_files_replaced_proves_nothing_and_undoes_nothing(recipe, passed):
    failed = replace(passed, passed=False, results=(replace(CHECK, status="failed"),))
    hidden = after(passed, failed, replaced=("/app/main.py",))
    assert "in the place of its own /app/main.py" in refusal(recipe, "app", [hidden], False).cause
    assert "failed: a file" in refusal(recipe, "app", [failed, hidden], False).cause
    assert gate.judge(recipe, "app", [passed, hidden], False) is passed


def test_a_pass_without_the_model_does_not_outweigh_a_failure_with_it(recipe, passed):
    failed = replace(passed, passed=False, mounts=(Mounted("/models", "one"),))
    without, other = after(passed, failed), after(passed, failed, mounts=(Mounted("/models", "two"),))
    assert refusal(recipe, "app", [failed, without], False).advice.endswith("with something mounted at /models.")
    assert gate.judge(recipe, "app", [failed, other], False) is other


def test_a_pass_must_have_had_the_files_that_the_recipe_mounts_now(project):
    file = project.write("recipes/app/flag", "old")
    recipe = project.load(base="debian:13", checks=[{"file": "/a"}], trial={"mounts": [{"from": "flag", "to": "/f"}]})
    mounts = Conditions(recipe, "amd64", VerifyOptions()).mounts
    passed = report(checks_hash=checks_hash(recipe), results=(CHECK,), mounts=mounts)
    assert gate.judge(recipe, "app", [passed], False) is passed
    file.write_text("new")
    assert "other files at /f" in refusal(recipe, "app", [passed], False).cause
    assert gate.judge(recipe, "app", [passed], False, checks=passed.checks_hash) is passed
    file.unlink()
    assert gate.judge(recipe, "app", [passed], False) is passed


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"target": "other"}, "has no report as app"),
        ({"checks_hash": "old"}, "other checks than the recipe has now"),
        ({"results": (Result("trial", "trial", "passed"), Result("rules", "rules", "passed"))}, "nothing was checked"),
        ({"results": (CHECK, ON_DEVICE)}, "device checks were skipped: a kernel"),
    ],
)
def test_a_pass_that_shows_less_than_the_recipe_asks_proves_nothing(recipe, passed, change, cause):
    error = refusal(recipe, "app", [replace(passed, **change)], allow_skipped=False)
    assert (type(error), cause in error.cause) == (UnprovenError, True)


def test_skipped_checks_are_excused_only_where_that_is_asked_for(recipe, passed):
    skipping = replace(passed, results=(CHECK, ON_DEVICE))
    assert gate.judge(recipe, "app", [skipping], allow_skipped=True) is skipping


@pytest.mark.parametrize("device", [False, True])
def test_a_failure_is_no_lack_of_proof_and_says_how_to_outweigh_it(recipe, passed, device):
    failed = after(passed, passed=False, device=device, results=(CHECK, Result("the server", "service", "failed")))
    error = refusal(recipe, "app", [passed, failed], allow_skipped=True)
    assert not isinstance(error, UnprovenError)
    assert error.cause.endswith(f"{failed.created[:19]} failed: the server")
    assert ("--device" in error.advice) == device


def test_a_rollback_goes_by_the_checks_of_its_release(recipe, passed):
    earlier = replace(passed, checks_hash="old")
    assert gate.judge(recipe, "app", [passed, earlier], False, checks="old") is earlier
    assert "other checks" in refusal(recipe, "app", [passed], False, checks="old").cause


def test_a_plugins_rule_counts_by_its_code_if_it_ran(recipe, passed, monkeypatch):
    monkeypatch.setattr(gate, "plugin_rules", lambda: {"theirs": "new"})
    current, stale = (replace(passed, rules=("theirs",), plugin_rules={"theirs": code}) for code in ("new", "old"))
    assert [gate.judge(recipe, "app", [each], False) for each in (passed, current)] == [passed, current]
    assert "another version of the plugin" in refusal(recipe, "app", [stale], False).cause
    assert gate.judge(recipe, "app", [stale], False, checks=stale.checks_hash) is stale


def test_a_rehearsal_is_refused_by_its_recipe_or_by_its_label(project, recipe):
    gate.refuse_rehearsal(recipe, {})
    with pytest.raises(ReleaseError, match="the image is a rehearsal"):
        gate.refuse_rehearsal(recipe, {labels.REHEARSAL: "true"})
    with pytest.raises(ReleaseError, match="app is a rehearsal"):
        gate.refuse_rehearsal(project.load(base="debian:13", stands_in_for="The vendor's base."), {})


def test_only_a_whole_pass_that_has_seen_an_unreadable_report_outweighs_it(passed):
    files = [Unreadable(Path("cut.json"), "it is cut short")]
    seen = replace(passed, seen=(files[0].id,))
    gate.refuse_unreadable(seen, files)
    gate.refuse_unreadable(None, [])
    for each in (None, passed, replace(passed, seen=None), replace(seen, results=(CHECK, ON_DEVICE))):
        with pytest.raises(ReleaseError, match="may hold a failed report"):
            gate.refuse_unreadable(each, files)
