"""A var whose value another var chooses."""

import jsonschema
import pytest
import yaml

from imgkit import api
from imgkit.util.errors import UsageError

RECIPE = """\
vars:
  version: 1.10
  hash:
    by: version
    cases: {1.1: old, 1.10: new, 2: "built-for-${{ system }}"}
  system:
    by: version
    cases: {2: b}
    else: a${{ version }}
  file: ${{ hash }}.tar
base: example/${{ system }}
variants:
  source: {labels: {file: "${{ file }}"}}
"""


def chosen(target, **variables):
    recipe = api.load(target, variables=variables)
    return recipe.base, recipe.settings.labels.get("file")


def test_one_var_chooses_the_others_by_its_text(project):
    project.recipe(RECIPE)
    assert chosen("app:source") == ("example/a1.10", "new.tar")
    assert chosen("app:source", version="1.1") == ("example/a1.1", "old.tar")
    assert chosen("app:source", version="2") == ("example/b", "built-for-b.tar")


def test_a_value_with_no_case_is_refused_only_where_the_var_is_used(project):
    project.recipe(RECIPE)
    assert chosen("app", version="3") == ("example/a3", None)
    assert project.run("show", "app:source", "--set", "version=3", code=2).err.splitlines() == [
        "imgkit: --set: var 'hash' has no value for version '3'",
        "Give it with --set hash=VALUE or under 'vars', or set version to one of: 1.1, 1.10, 2.",
    ]


def test_a_value_that_is_given_takes_the_place_of_the_table(project):
    project.recipe(RECIPE)
    assert chosen("app:source", version="3", hash="mine") == ("example/a3", "mine.tar")
    assert chosen("app:source", hash="mine") == ("example/a1.10", "mine.tar")
    project.recipe(name="child", extends="app", vars={"version": "3", "hash": "mine"})
    assert chosen("child:source") == ("example/a3", "mine.tar")


def test_list_and_all_leave_out_an_inherited_variant_that_has_no_value(project):
    project.recipe(RECIPE)
    project.recipe(name="child", extends="app", vars={"version": "3"})
    assert [row["target"] for row in project.run("list", "--json").json if row["name"] == "child"] == ["child"]
    project.run("render", "--all")
    assert not (project.folder / "images/child/Dockerfile.source").exists()
    assert "child:source" in [each.target for each in api.load_many(variables={"hash": "mine"})]
    assert "recipes/child/recipe.yaml:3: var 'hash' has no" in project.run("show", "child:source", code=2).err


def test_all_never_hides_a_variant_of_the_recipes_own_or_one_that_set_broke(project):
    project.recipe(name="child", extends="rocm-vllm")
    assert "'vllm_sha256' has no value" in project.run("lint", "--all", "--set", "vllm=9", code=2).err
    project.recipe(RECIPE.replace("version: 1.10", "version: 3"))
    assert "'hash' has no value" in project.run("list", code=2).err


def test_show_gives_the_chosen_values_and_the_choices(project):
    shown = project.run("show", project.recipe(RECIPE), "--set", "version=3", "--json").json
    assert shown["vars"] == {"version": "3", "system": "a3"}
    assert shown["choices"] == {"version": ["1.1", "1.10", "2"]}
    assert "choices" not in project.run("show", project.recipe(base="x"), "--json").json


MISSHAPEN = [
    ("{a: b}", "must be text or a table, but is a mapping"),
    ("{cases: {1: a}}", "var 'v' needs 'by'"),
    ("{by: n}", "var 'v' needs 'cases'"),
    ("{by: n, cases: {}}", "var 'v' needs 'cases'"),
    ("{by: n, case: {1: a}}", "Did you mean 'cases'?"),
    ("{by: [n], cases: {1: a}}", "'by' of var 'v' must be text"),
    ("{by: n, cases: [a]}", "'cases' of var 'v' must be a mapping"),
    ("{by: n, cases: {1: a, 2: {by: n}}}", "case '2' of var 'v' must be text"),
    ("{by: n, cases: {1: a, 2: }}", 'For empty text, write "".'),
    ("{by: n, cases: {1: a}, else: [b]}", "'else' of var 'v' must be text"),
]


@pytest.mark.parametrize(
    ("table", "said"),
    [
        *MISSHAPEN,
        ("{by: nn, cases: {1: a}}", "Did you mean 'n'?"),
        ("{by: v, cases: {1: a}}", "v -> v"),
        ("{by: n, cases: {1: '${{ v }}'}}", "v -> v"),
        ("{by: n, cases: {1: a, 1: b}}", "given twice"),
        ("{by: n, cases: {1: 'https://bob:hunter22@example.com/'}}", "credential"),
    ],
)
def test_a_bad_table_is_named_with_its_line_even_where_nothing_uses_it(project, table, said):
    with pytest.raises(UsageError) as raised:
        project.load(f"base: x\nvars:\n  n: 1\n  v: {table}\n")
    assert str(raised.value).startswith("recipes/app/recipe.yaml:4: ")
    assert said in str(raised.value)
    assert "hunter22" not in str(raised.value)


def test_the_schema_takes_a_table_and_refuses_a_misshapen_one(project):
    validator = jsonschema.Draft7Validator(project.run("schema").json)
    validator.validate(yaml.safe_load(RECIPE))
    for table, _ in MISSHAPEN:
        assert not validator.is_valid(yaml.safe_load(f"base: x\nvariants: {{a: {{vars: {{v: {table}}}}}}}")), table
