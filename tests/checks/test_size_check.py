import json
from pathlib import Path

import pytest
from support.images import observed, results, unique

from imgkit import api

pytestmark = pytest.mark.store


def test_the_check_counts_the_same_bytes_on_both_stores_and_in_a_registry(project, tiny, registry, second_engine):
    steps = [{"run": f"yes {unique()} | head -c 3000000 > /weights"}, {"run": "rm /weights"}]
    name = project.recipe(name=unique(), base=tiny, steps=steps, checks=[{"size": "6MB"}])
    project.run("build", name, "--report", "report.json", "--html", "report.html")
    report = api.Report.from_json(json.loads(Path("report.json").read_bytes()))
    assert (report.passed, report.size.hidden) == (True, 3_000_000)
    assert report.size.steps[-1].instruction == "manifest and settings"
    assert "/weights: added by step" in Path("report.html").read_text()

    second_engine.receive(f"imgkit/{name}")
    project.recipe(name=name, base=tiny, steps=steps, checks=[{"size": f"{report.size.bytes - 1}B"}])
    other = project.run("verify", name, "--json", env=second_engine.env, code=1).json
    assert "which is 1 byte too many" in observed(results(other)["size"])
    assert api.size(registry.publish(f"imgkit/{name}", "sized:1"), source="registry").bytes == report.size.bytes


def test_a_recipe_that_asks_for_no_size_has_no_layer_read_for_it(project, python, monkeypatch):
    monkeypatch.delattr("imgkit.image.reader.ImageReader.layers")
    report = api.verify(project.load(base=python, checks=[{"file": "/bin"}]), image=python)
    assert report.size is None
    assert "unpacked" not in api.html([report])
