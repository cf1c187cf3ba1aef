"""Checks, rules and platforms that other packages add."""

import json
import os
import sys

import pytest
from support.project import run

from imgkit import checks
from imgkit.facts.request import read
from imgkit.rules import builtin
from imgkit.util.errors import UsageError
from imgkit.util.plugins import Kinds


def test_a_recipe_can_name_them_only_where_the_package_is_installed(project, plugin):
    project.recipe(base="x", platform="acme", checks=[{"settings": {"has": {"a": "b"}}}, {"collective": "accl"}])
    shown = project.run("show", "app", "--json", env=plugin).json
    assert (shown["platform"], shown["checks"][0]) == ("acme", {"settings": {"has": {"a": "b"}}})
    assert "a check has no key 'settings'" in project.run("show", "app", code=2).err
    assert "NAME=VALUE lines" in json.dumps(project.run("schema", env=plugin).json)


def test_a_recipe_that_names_none_does_not_look_for_them(project):
    listed = [{"command": "true", "timeout": 5}, {"collective": "nccl"}, {"platform": "rocm"}]
    project.recipe(base="x", steps=[{"run": "true", "why": "A reason."}], checks=listed)
    code = "import sys; from imgkit import api; api.render(api.load('app')); print('importlib.metadata' in sys.modules)"
    assert run(sys.executable, "-c", code) == "False\n"


def install(project, group, name, source):
    project.write("site/odd.py", "from dataclasses import dataclass\nfrom imgkit.plugin import *\n" + source)
    project.write("site/odd-1.dist-info/METADATA", "Name: odd\nVersion: 1\n")
    return project.write("site/odd-1.dist-info/entry_points.txt", f"[imgkit.{group}]\n{name} = odd:it\n").parents[1]


@pytest.mark.parametrize(
    ("group", "name", "source", "cause"),
    [
        ("checks", "file", "it = 1", "that name is taken"),
        ("checks", "mine", "import absent", "No module named 'absent'"),
        ("checks", "mine", "class it(Test): kind = 'other'", "whose `kind` is 'mine'"),
        ("checks", "mine", "class it(Test): kind = 'mine'", "not a dataclass"),
        ("checks", "timeout", "@dataclass\nclass it(Test): kind = 'timeout'", "every check has a key of that name"),
        ("checks", "mine", "@dataclass\nclass it(Test): kind = 'mine'; a: 'str' = key('')", "read by their types"),
        ("rules", "mine", "it = Rule('other', print)", "not a Rule named 'mine'"),
    ],
)
def test_a_faulty_kind_is_refused_with_its_package_and_the_cause(project, monkeypatch, group, name, source, cause):
    monkeypatch.syspath_prepend(install(project, group, name, source))
    monkeypatch.delitem(sys.modules, "odd", raising=False)
    module, kinds = {"checks": (checks, checks.KINDS), "rules": (builtin, builtin.RULES)}[group]
    with pytest.raises(UsageError, match=f"the package odd cannot add '{name}' .*{cause}"):
        list(Kinds(group, kinds.own, module._accept))


def test_each_of_imgkits_own_kinds_goes_by_the_name_that_it_is_listed_under():
    assert [kind.kind for kind in checks.KINDS.own.values()] == list(checks.KINDS.own)
    assert [rule.name for rule in builtin.RULES.own.values()] == list(builtin.RULES.own)


def test_a_platform_must_be_a_file(project):
    site = install(project, "platforms", "mine", "it = 'mine.yaml'")
    env = {"PYTHONPATH": f"{site}{os.pathsep}{os.environ.get('PYTHONPATH', '')}"}
    project.recipe(base="x", platform="mine")
    assert "not the Path of a YAML file" in project.run("show", "app", env=env, code=2).err


def test_a_gatherer_that_the_probe_could_not_find_is_refused():
    with pytest.raises(TypeError, match="at the top of its module"):
        read(lambda view: 1)
