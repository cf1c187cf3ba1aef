import dataclasses
import re

import pytest
from support.project import ROOT

from imgkit import api, cli, plugin, steps
from imgkit import checks as kinds
from imgkit.build.site import Site
from imgkit.checks.check import Check
from imgkit.config.decoding import keys_of
from imgkit.recipe.keys import STRUCTURE, Secret, Settings
from imgkit.vendors.platform import Collective, Platform, Toolkit, TorchSigns


def keys(*classes):
    return {name for cls in classes for name in keys_of(cls)}


def fields_of(*classes):
    return {field.name for cls in classes for field in dataclasses.fields(cls)}


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("recipes", {*keys(Settings), *STRUCTURE}),
        ("steps", {*keys(steps.Step, *set(steps.KINDS.values()) - {steps.Patch, steps.Env}), *steps.KINDS}),
        ("patches", keys(steps.Patch)),
        ("checks", keys(Check, *kinds.KINDS.values()) | set(kinds.KINDS)),
        ("building", keys(Site, Secret)),
        ("commands", set(cli.COMMANDS)),
        ("reports", fields_of(api.Report, api.Result)),
        ("guides/new-vendor", keys(Platform, Collective, Toolkit, TorchSigns)),
        ("guides/plugin", set(plugin.__all__)),
        ("api", set(api.__all__) | fields_of(api.BuildOptions, api.BuildResult, api.ReleaseOptions)),
    ],
)
def test_every_key_is_in_the_manual(page, names):
    """As code, since words like `name` and `from` are in any page's prose."""
    code = re.findall(r"(?s)```.*?```|`[^`]+`", (ROOT / f"docs/{page}.md").read_text())
    assert names - set(re.findall(r"\w+", " ".join(code))) == set()


def test_every_link_leads_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            assert not anchor or f"# {anchor}\n" in re.sub(
                r"(?<=\w) ", "-", target.read_text().lower().replace("'", "")
            ), (page, anchor)


def test_the_readme_links_every_page():
    linked = {ROOT / path for path in re.findall(r"\]\(([^)#:]+)", (ROOT / "README.md").read_text())}
    assert {*(ROOT / "docs").rglob("*.md"), *(ROOT / "examples").glob("*/README.md")} - linked == set()
