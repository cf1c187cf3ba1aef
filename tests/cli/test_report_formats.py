"""A report format is one module and one line in `REPORT_FORMATS`."""

import json
import shutil

import pytest
from support.images import unique
from support.project import ROOT

from imgkit import api


def test_an_added_format_is_a_flag_of_each_command_that_verifies(project, tiny):
    shutil.copytree(ROOT / "src", project.folder / "src")
    for name in ("platforms", "templates"):
        shutil.copytree(ROOT / name, project.folder / name)
    project.write("src/imgkit/report/tsv.py", "def tsv(reports): return f'{reports[0].target}\\t{reports[0].passed}'")
    listing = project.folder / "src/imgkit/report/__init__.py"
    listing.write_text(listing.read_text() + "REPORT_FORMATS['tsv'] = 'a table'\n")
    env, name = {"PYTHONPATH": str(project.folder / "src")}, project.recipe(name=unique(), base=tiny)

    project.run("build", name, "--tsv", "built.tsv", "--report", "built.json", env=env)
    assert (project.folder / "built.tsv").read_text() == f"{name}\tTrue"
    assert json.loads((project.folder / "built.json").read_text())["passed"]
    for command in ("verify", "nightly"):
        assert "Write the report as a table." in project.run(command, "--help", env=env).out


def test_a_format_that_does_not_exist_is_refused():
    with pytest.raises(api.UsageError, match="Did you mean 'junit'"):
        api.format_reports("juint", [])
