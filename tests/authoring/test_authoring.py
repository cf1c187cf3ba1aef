import shutil

import jsonschema
import pytest
import yaml
from support.project import ROOT, commit, snapshot

from imgkit import api

EDIT = {"name": "p", "why": "Because.", "package": "six", "file": "six.py", "find": "a", "replace": "b"}
CHECKED = {"base": "x:1", "checks": [{"command": "true"}]}


@pytest.mark.parametrize(
    ("keys", "rules"),
    [
        ({"steps": [{"pip": ["six"]}, {"patch": EDIT}]}, []),
        ({"base": "x"}, ["unpinned-base"]),
        ({"checks": []}, ["no-checks"]),
        ({"steps": [{"source": {"git": "u", "ref": "main", "into": "/a"}}]}, ["unpinned-source"]),
        ({"steps": [{"patch": EDIT | {"why": ""}}]}, ["patch-without-reason"]),
        ({"steps": [{"patch": EDIT}, {"pip": ["other"]}]}, ["pip-after-patch"]),
        ({"steps": [{"patch": EDIT}, {"run": "python3 -m pip install --no-deps 'six>1'"}]}, ["pip-after-patch"]),
        ({"steps": [{"patch": EDIT}, {"pip": {"packages": ["other"], "no_deps": True}}]}, []),
        ({"steps": [{"patch": EDIT}, {"pip": ["other"]}], "hold": ["six"]}, []),
    ],
)
def test_lint(project, keys, rules):
    project.recipe(**CHECKED | keys)
    found = project.run("lint", "--json", code=int(bool(rules))).json
    assert [each["rule"] for each in found if each["exit_code"]] == rules


def test_the_built_in_recipes_have_no_findings_but_advice(project):
    assert {each["rule"] for each in project.run("lint", "--json").json} <= {"unpinned-packages"}


def test_the_schema_takes_the_built_in_recipes_and_refuses_what_the_loader_refuses(project):
    schema = project.run("schema").json
    jsonschema.Draft7Validator.check_schema(schema)
    validator = jsonschema.Draft7Validator(schema)
    for path in (ROOT / "recipes").glob("*/recipe.yaml"):
        validator.validate(yaml.safe_load(path.read_bytes()))
    for wrong in ({"stesp": []}, {"steps": [{"pipp": "a"}]}, {"checks": [{"elf": {"exports": []}}]}):
        assert not validator.is_valid({"base": "x", **wrong})


def test_init_never_overwrites(project):
    project.run("init", "app", "--extends", "rocm-vllm")
    assert api.load("app:rehearsal").patches == api.load("rocm-vllm:rehearsal").patches
    before = snapshot(project.folder)
    assert "exists already" in project.run("init", "app", code=2).err
    assert "Did you mean 'rocm-vllm'?" in project.run("init", "other", "--extends", "rocm-vlm", code=2).err
    assert snapshot(project.folder) == before


@pytest.mark.parametrize("with_git", [True, False])
@pytest.mark.parametrize(
    "recipe",
    [
        b"base: x",
        b"base: x\nsteps: []\n",
        b"base: x\r\nsteps:\r\n- run: a  # kept\r\n\r\n# kept too\r\nchecks: []\r\n",
        "base: x\nsteps:\n    - run: |\n        中文\n".encode("utf-16"),
    ],
)
def test_patch_new_makes_a_step_that_repeats_the_edits(project, recipe, with_git):
    project.recipe(recipe)
    tree = project.write("tree/pkg/a.py", "x = 1\n").parents[1]
    project.write("tree/gone", "gone\n")
    shutil.copytree(tree, "original")
    commit(tree) if with_git else None
    project.write("tree/pkg/a.py", "x = 2\n")
    project.write("tree/新 file", "new\n")
    (tree / "gone").unlink()
    flags = ("--tree", "tree", "--root", "/src", *(() if with_git else ("--original", "original")))
    made = project.run("patch", "new", "app", "fix", *flags, "--why", 'It: "breaks" ${{ x }}', "--json").json
    assert sorted(made["files"]) == ["gone", "pkg/a.py", "新 file"]
    loaded = api.load("app")
    assert loaded.steps[-1].action.why == 'It: "breaks" ${{ x }}'
    assert (project.folder / made["recipe"]).read_bytes().count(b"kept") == recipe.count(b"kept")
    outcomes = [api.check_patches(loaded, tree=project.folder / name)[0].outcome for name in ("original", "tree")]
    assert outcomes == ["applied", "already-applied"]
    assert "is taken" in project.run("patch", "new", "app", "fix", *flags, code=2).err
