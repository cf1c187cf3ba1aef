import json

import pytest
from support.project import Project, snapshot

from imgkit import api
from imgkit.registry.reference import Reference

DIGEST = "sha256:" + "1" * 64


def lock(project, name="app", folder="."):
    variants = {"default": {"bases": {"base:1": {"digest": DIGEST}}}}
    project.write(f"{folder}/images/{name}/lock.json", json.dumps({"format": 1, "recipe": name, "variants": variants}))


@pytest.fixture
def team(project):
    """A recipe that needs its project for its lock, its parent, and a platform that only a check names."""
    project.write("platforms/acme.yaml", "collective: {name: accl, files: [libaccl.so*], symbol: acclGetVersion}")
    project.recipe(name="parent", base="base:1", checks=[{"collective": {"library": "accl"}}])
    project.recipe(extends="parent")
    lock(project)
    return project


@pytest.fixture
def elsewhere(tmp_path):
    """Another project, with a recipe and a lock of the same names."""
    (other := Project(tmp_path / "elsewhere")).recipe(name="parent", base="other:1")
    other.write("images/app/lock.json", "not this one")
    return other


def test_a_recipe_renders_the_same_from_any_folder(team, elsewhere):
    wanted = team.run("render", "app", "--stdout").out
    assert f"FROM base:1@{DIGEST} " in wanted
    inside = Project(team.folder / "recipes/app")
    ways = [
        (inside, "render", "app"),
        (inside, "render", "."),
        (elsewhere, "render", team.folder / "recipes/app"),
        (elsewhere, "render", "../project/recipes/app/recipe.yaml"),
        (elsewhere, "render", "app", "--project", team.folder),
        (elsewhere, "--project", team.folder, "render", "app"),
    ]
    assert [start.run(*arguments, "--stdout").out for start, *arguments in ways] == [wanted] * len(ways)


@pytest.mark.parametrize("command", [["check", "app"], ["new", "app", "fix"], ["refresh", "app", "fix"]])
def test_a_project_before_the_command_reaches_each_patch_command(project, command):
    assert "the project none is not a folder" in project.run("--project", "none", "patch", *command, code=2).err


def test_what_is_written_goes_into_the_recipes_project(team, elsewhere):
    before = snapshot(elsewhere.folder)
    [written] = elsewhere.run("render", team.folder / "recipes/app", "--json").json
    assert written["path"] == str(team.folder / "images/app/Dockerfile")
    elsewhere.run("init", "new", "--project", team.folder)
    assert (team.folder / "recipes/new/recipe.yaml").exists()
    assert snapshot(elsewhere.folder) == before
    assert team.run("render", "app", "--check", "--json").json[0]["path"] == "images/app/Dockerfile"


def test_a_loaded_recipe_keeps_its_project_when_the_folder_changes(team, elsewhere, monkeypatch):
    recipe = api.load("app")
    monkeypatch.chdir(elsewhere.folder)
    assert DIGEST in api.render(recipe)
    assert api.render(api.load("app", project=api.Project(team.folder))) == api.render(recipe)


def test_a_lock_above_the_catalogue_stays_the_recipes(project):
    project.write("docker/recipes/app/recipe.yaml", "base: base:1")
    lock(project)
    assert DIGEST in api.render(api.load("docker/recipes/app"))
    project.recipe(base="base:1")  # now it is this one's
    assert DIGEST not in api.render(api.load("docker/recipes/app"))


def test_a_built_in_recipe_takes_the_lock_of_the_project_in_force(project):
    base = api.load("rocm-vllm").base
    variants = {"default": {"bases": {base: {"digest": DIGEST}}}}
    project.write("images/rocm-vllm/lock.json", json.dumps({"format": 1, "recipe": "rocm-vllm", "variants": variants}))
    assert DIGEST in api.render(api.load("rocm-vllm"))


def test_the_search_ends_at_the_top_of_a_checkout(team, monkeypatch):
    monkeypatch.chdir(team.write("vendor/other/.git", "").parent)
    assert "app" not in api.target_names()


def test_a_project_that_is_not_there_is_named(project):
    assert "the project none is not a folder" in project.run("list", "--project", "none", code=2).err


@pytest.mark.parametrize(
    ("name", "valid"),
    [
        ("debian", True),
        ("[::1]:5000/a/b_c:1.0", True),
        ("Registry/a", True),
        (f"localhost/a:1@{DIGEST}", True),
        ("a..b", False),
        ("a/", False),
        ("team/App", False),
    ],
)
def test_a_recipe_and_a_command_read_references_alike(project, name, valid):

    for read in (Reference.parse, lambda name: project.load(base=name)):
        if valid:
            assert read(name)
        else:
            with pytest.raises(api.UsageError, match="is not an image reference"):
                read(name)
