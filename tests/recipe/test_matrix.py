import json

import jsonschema
import pytest
import yaml

from imgkit import api
from imgkit.config import yaml_nodes
from imgkit.util.errors import UsageError

MATRIX = """\
matrix:
  cuda: [12.9, 13.0]
  python: [3.10, 3.13]
tag: cu${{ cuda }}-py${{ python }}
base: example/cuda:${{ cuda }}-py${{ python }}
"""


def variants(*targets, **options):
    return [recipe.variant for recipe in api.load_many(targets, **options)]


def titles(target):
    return [step.title for step in api.load(target).steps]


def test_each_cell_is_a_variant_with_its_values_as_vars(project):
    project.recipe(MATRIX)
    assert variants("app") == ["12.9-3.10", "12.9-3.13", "13.0-3.10", "13.0-3.13"]
    assert [recipe.variant for recipe in api.load_many()] == variants("app")
    cell = api.load("app:13.0-3.10")
    assert (cell.base, cell.tag) == ("example/cuda:13.0-py3.10", "imgkit/app:cu13.0-py3.10")
    assert api.load("app:cu13.0-py3.10").target == cell.target == "app:13.0-3.10"
    assert api.show(cell).items() >= {"matrix": {"cuda": "13.0", "python": "3.10"}, "tag": "cu13.0-py3.10"}.items()


def test_values_that_no_tag_could_hold_still_name_a_cell(project):
    project.recipe(base="${{ os }}", matrix={"os": ["ubuntu:24.04", "debian"], "gpus": "gfx90a;GFX942"})
    assert [each.tag for each in api.load_many(["app"])] == [
        "imgkit/app:ubuntu_24.04-gfx90a_gfx942",
        "imgkit/app:debian-gfx90a_gfx942",
    ]


def test_exclusions_take_wildcards_and_lists(project):
    exclude = [{"a": "1*", "b": ["x", "y"]}, {"b": "z"}]
    project.recipe(base="x", matrix={"a": ["10", "11", "20"], "b": ["x", "y", "z"], "exclude": exclude})
    assert variants("app") == ["20-x", "20-y"]


def test_wildcards_choose_targets(project):
    project.recipe(MATRIX + "variants: {rehearsal: {}}")
    project.recipe(name="other", base="x", variants={"rehearsal": {}})
    assert variants("app:13.0-*") == variants("app:cu13*") == ["13.0-3.10", "13.0-3.13"]
    assert variants("recipes/app:*-3.1[0]", "app:12.9-3.10") == ["12.9-3.10", "13.0-3.10"]
    assert [each.target for each in api.load_many(["*:rehearsal", "oth*"])] == [
        "app:rehearsal",
        "other:rehearsal",
        "other",
    ]
    for target, said in [("app:14*", "app has no variant '14"), ("z*", "no target matches"), ("*:z", "no target")]:
        with pytest.raises(UsageError, match=said):
            api.load_many([target])


def test_a_command_for_one_target_says_which_cells_there_are(project):
    assert "Choose from: app:12.9-3.10 app:12.9-3.13" in project.run("show", project.recipe(MATRIX), code=2).err


def test_only_and_except_choose_cells_by_name_tag_or_values(project):
    steps = [
        {"run": "name", "only": ["13.0-*"]},
        {"run": "tag", "except": ["*-py3.10"]},
        {"run": "values", "only": {"cuda": "12.*", "python": ["3.10"]}},
        {"run": "real", "only": ["default"]},
    ]
    project.recipe(MATRIX + yaml.safe_dump({"steps": steps, "variants": {"rehearsal": {}}}))
    assert titles("app:12.9-3.10") == ["run values", "run real"]
    assert titles("app:13.0-3.13") == ["run name", "run tag", "run real"]
    assert titles("app:rehearsal") == ["run tag", "run values"]


def test_a_pattern_under_variants_overrides_its_cells(project):
    project.recipe(MATRIX + "variants: {'13.0-*': {base: newer}, 13.0-3.13: {user: app}}")
    found = [(each.base == "newer", each.settings.user) for each in api.load_many()]
    assert found == [(False, None), (False, None), (True, None), (True, "app")]


def test_a_variant_beside_the_matrix_has_the_first_values_and_lists_the_checks_it_lacks(project):
    checks = "checks: [{command: 'true', name: real, except: [rehearsal]}]\n"
    project.recipe(MATRIX + checks + "variants: {rehearsal: {vars: {python: 3.8}}}")
    rehearsal = api.load("app:rehearsal")
    assert (rehearsal.base, rehearsal.tag) == ("example/cuda:12.9-py3.8", "imgkit/app:rehearsal")
    assert [check.title for check in rehearsal.not_rehearsed] == ["real"]


def test_set_moves_the_tag_but_cannot_move_an_axis(project):
    project.recipe(base="x", vars={"v": "1"}, matrix={"a": ["p", "q"]}, tag="v${{ v }}-${{ a }}")
    assert api.load("app:p", variables={"v": "2"}).tag == "imgkit/app:v2-p"
    with pytest.raises(UsageError, match="'a' is set by the matrix"):
        api.load_many(["app"], variables={"a": "r"})


def test_a_matrix_is_inherited_and_widened(project):
    steps = [{"run": "old", "only": ["12.*"]}]
    project.recipe(name="company", base="x:${{ cuda }}", matrix={"cuda": ["12.9", "13.0"]}, steps=steps)
    project.recipe(name="same", extends="company")
    project.recipe(extends="company", matrix={"python": ["3.13"], "cuda": ["12.8", "13.0"]})
    assert (variants("same"), variants("app")) == (["12.9", "13.0"], ["12.8-3.13", "13.0-3.13"])
    assert (titles("app:12.8-3.13"), titles("app:13.0-3.13")) == (["run old"], [])
    one = project.load(name="one", extends="company:13.0")
    assert (one.target, one.base) == ("one", "x:13.0")


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        ("matrix: {}", 2, "needs vars"),
        ("matrix: {a: []}", 2, "each with values"),
        ("matrix: [a]", 2, "must be a mapping"),
        ("matrix: {a: [1, 1]}", 2, "both named '1'"),
        ("matrix: {a: [latest]}", 2, "cannot name a cell"),
        ("matrix: {a: [1], b: [1, 2]}\ntag: v${{ a }}", 3, "a=1 b=1 and with a=1 b=2 are both named 'v1'"),
        ("matrix: {a: [1]}\ntag: ${{ a }}/b", 3, "not a tag"),
        ("tag: a", 2, "there is none"),
        ("matrix:\n  cuda: [1]\n  exclude:\n    - cude: 1", 5, "Did you mean 'cuda'?"),
        ("matrix:\n  a: [3.10, 4]\n  exclude:\n    - a: 3.1", 5, "Did you mean '3.10'?"),
        ("matrix: {a: [1], exclude: [a: 1]}", 2, "leaves no cell"),
        ("matrix: {a: [1]}\nsteps:\n  - run: a\n    only: [2*]", 5, "no variant matches '2*'"),
        ("matrix: {a: [1]}\nvariants:\n  2*: {}", 4, "no cell matches"),
        (f"matrix: {json.dumps(dict.fromkeys('abcdefghij', tuple(range(10))))}", 2, "more than 4,096"),
    ],
)
def test_a_mistake_in_a_matrix_is_named(project, text, line, said):
    with pytest.raises(UsageError) as raised:
        project.load(f"base: x\n{text}")
    assert str(raised.value).startswith(f"recipes/app/recipe.yaml:{line}: ")
    assert said in str(raised.value)


def test_the_files_of_a_matrix_are_read_once_for_all_its_cells(project, monkeypatch):
    project.recipe(name="company", base="x", steps=[{"run": "a", "only": ["other"]}], variants={"other": {}})
    project.recipe(extends="company", drop={"steps": ["run a"]}, matrix={axis: list(range(6)) for axis in "abc"})
    read, files = yaml_nodes.read, []
    monkeypatch.setattr(yaml_nodes, "read", lambda path: files.append(path.parent.name) or read(path))
    assert len(variants("app")) == 216
    assert (files.count("app"), files.count("company")) == (1, 1)


def test_the_schema_knows_matrices_and_the_keys_of_steps(project):
    repository = {"url": "http://127.0.0.1/apt", "key_url": "http://127.0.0.1/key", "key_sha256": "a" * 64}
    steps = [
        {"pip": {"packages": ["a"], "installer": "uv"}, "user": "1000", "workdir": "/a", "cache": ["/b"]},
        {"apt": {"packages": ["a"], "repositories": [repository]}},
    ]
    keys = {"base": "x", "healthcheck": {"run": ["/ok"], "retries": 2}, "stop_signal": "SIGINT", "volumes": ["/v"]}
    keys |= {"steps": steps, "tag": "t"}
    written = keys | {"matrix": {"a": [1, 2], "exclude": [{"a": 1}]}, "checks": [{"file": "/a", "only": {"a": 2}}]}
    jsonschema.validate(written, api.schema())
    assert api.show(project.load(**written)).items() >= keys.items()
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(written | {"matrix": {"a": {"b": 1}}}, api.schema())
