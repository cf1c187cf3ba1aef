"""What a release stored opens whole. The files under tests/formats are as imgkit wrote them, and never change."""

import json

import pytest
from support.project import ROOT

from imgkit import api
from imgkit.facts.request import Answer
from imgkit.guest import manifest
from imgkit.lock import lockfile as lock
from imgkit.release import gate
from imgkit.util import serialization
from imgkit.verify.manifest import Manifest, results
from imgkit.verify.report import Report

FORMATS = ROOT / "tests/formats"


@pytest.fixture(params=sorted(FORMATS.glob("[0-9]*")), ids=lambda folder: folder.name)
def stored(request, monkeypatch):
    monkeypatch.chdir(request.param)
    return request.param


def assert_holds(now, before):
    """Fields may be added."""
    if isinstance(before, dict):
        for name, value in before.items():
            assert_holds(now[name], value)
    elif isinstance(before, list):
        for pair in zip(now, before, strict=True):
            assert_holds(*pair)
    else:
        assert now == before


def test_a_report_opens_whole_and_still_allows_its_release(stored):
    written = json.loads((stored / "report.json").read_bytes())
    report = Report.from_json(written)
    assert_holds(json.loads(serialization.dumps(report)), written)
    assert gate.judge(api.load("sample"), "sample", [report], allow_skipped=True) is report


def test_a_lock_still_pins_its_recipe(stored):
    recipe = api.load("sample")
    resolved = json.loads((stored / "report.json").read_bytes())["resolved"]
    assert lock.pins(recipe).bases == {recipe.base: resolved[recipe.base]}


def test_the_package_pins_of_a_lock_still_hold(monkeypatch):
    monkeypatch.chdir(FORMATS / "2")
    recipe = api.load("sample")
    [step] = lock.packages_for(recipe, lock.pins(recipe), "amd64", required=True)
    assert step.versions == {"six": "1.16.0"}


@pytest.mark.parametrize(("name", "kind"), [("inspect", api.Inspection), ("fit", api.Fit)])
def test_the_json_of_inspect_and_fit_keeps_its_fields(name, kind):
    """imgkit reads neither back. Findings have since lost four repeated fields, and `fit`'s have a severity."""
    written = json.loads((FORMATS / f"2/{name}.json").read_bytes())
    findings = [each for key in ("faults", "reasons", "notes") for each in written.get(key, ())]
    assert findings
    for each in findings:
        each.setdefault("severity", "note")
        for repeated in ("rule", "message", "status", "detail"):
            each.pop(repeated, None)
    assert_holds(json.loads(serialization.dumps(serialization.restore(kind, written))), written)


def test_a_manifest_still_vouches_for_its_recipe(stored):
    text = (stored / "manifest.json").read_text()
    claims = [claim for _, own in manifest.claims(json.loads(text)) for claim in own]
    files = {claim.location: {"path": claim.path, "sha256": claim.sha256} for claim in claims if claim.location}
    judged = results(api.load("sample"), "amd64", Manifest.read(Answer({"text": text, "files": files})))
    report = Report.from_json(json.loads((stored / "report.json").read_bytes()))
    of_steps = [result for result in report.results if result.kind == "manifest" and result.place]
    assert judged == [result for result in of_steps if not result.name.startswith("packages of")]


@pytest.mark.parametrize("entry", [{}, {"outcome": 1}, {"outcome": "out-of-range", "when": {"package": "six"}}])
def test_a_manifest_of_another_shape_vouches_for_nothing(stored, entry):
    text = json.dumps({"format": 1, "entries": [{"kind": "patch", "name": "marker", **entry}]})
    judged = results(api.load("sample"), "amd64", Manifest.read(Answer({"text": text, "files": {}})))
    assert {result.status for result in judged} == {"failed"}
    assert "cannot be read" in judged[0].misses[0].observed
