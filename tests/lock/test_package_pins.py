"""Package locks without an engine: the lock file, the Dockerfile, the tool that holds a step, and the index."""

import json
import os
from pathlib import Path

import pytest
from support.rendering import above

from imgkit import api
from imgkit.build.package_index import offered
from imgkit.guest.support import StepError
from imgkit.guest.tools import pins as tool
from imgkit.lock import lockfile, ranges
from imgkit.recipe.pins import StepPins
from imgkit.steps.pip_commands import in_script
from imgkit.util.errors import ReleaseError, UsageError

LOCK = Path("images/app/lock.json")
BASE = "imgkit/base"
STEPS = [{"pip": ["one"]}, {"run": "make"}, {"pip": ["two"]}]
PINS = StepPins("pip core", "key", {"core": "1.0"}, "3.12.1", "manylinux_2_28_x86_64")


def lock(recipe, arch="amd64", **versions):
    """Pins each step to the packages that it names, at 1.0 or at the version given."""
    steps = tuple(
        StepPins(step.title, key, {name: versions.get(name, "1.0") for name in step.action.named_packages.installs})
        for key, step in recipe.installers(arch).items()
    )
    entry = lockfile.Entry(packages=lockfile.entry_of(recipe).packages | {arch: steps})
    lockfile.store(recipe, entry)
    return recipe


@pytest.mark.parametrize(
    ("script", "loose"),
    [
        ("pip install six", ["six"]),
        (
            "/opt/venv/bin/pip3.12 -q install -U \\\n  'a>=1; python_version > \"3\"' b==2 # c",
            ['a>=1; python_version > "3"'],
        ),
        ("uv pip install --python /usr/bin/python3 -r wanted.txt 2>&1 | tee log", ["wanted.txt"]),
        ('bash -c "python -m pip install a==1.* --target lib"', ["a==1.*"]),
        ("pip wheel -w wheels . && pip download --no-deps a", ["a"]),
        ("pip install .", []),
        ("pip install --no-deps --no-build-isolation . dist/a-1-py3-none-any.whl", None),
        ("pip install --no-index -f /wheels a", None),
        ("# pip install a\npip uninstall -y a; pipx install a", None),
    ],
)
def test_pip_is_found_in_a_script_with_what_it_leaves_to_the_index(script, loose):
    commands = [each for each in in_script(script) if each.resolves]
    assert ([name for each in commands for name in each.loose] if commands else None) == loose


@pytest.mark.parametrize(
    ("step", "advised"),
    [
        ({"pip": ["six"]}, True),
        ({"run": "pip install 'six>1'"}, True),
        ({"pip": {"requirements": ["/wanted.txt"]}}, True),
        ({"pip": ["a @ git+https://example.com/a@main"]}, True),
        ({"pip": [f"a @ git+https://example.com/a@{'1' * 40}"]}, False),
        ({"pip": {"requirements": ["/wanted.txt"]}, "lock": False}, False),
        ({"pip": ["six==1.17.0"]}, False),
    ],
)
def test_lint_advises_on_a_step_whose_packages_can_move(project, step, advised):
    found = api.lint([project.load(base=BASE, steps=[step], checks=[{"command": "true"}])])
    assert [(each.rule, each.exit_code) for each in found] == [("unpinned-packages", 0)] * advised


def test_a_locked_step_is_not_advised_on_and_shows_its_pins_in_the_dockerfile(project):
    recipe = project.load(base=BASE, steps=STEPS, checks=[{"command": "true"}])
    unlocked = api.render(recipe)
    lock(lock(recipe), "arm64", two="2.0")
    assert api.lint([recipe]) == []
    text = " ".join(api.render(recipe).replace("\\\n", "").split())
    assert "aarch64) printf '%s\\n' two==2.0 >" in text
    assert text.partition("imgkit.input=")[2] == " ".join(unlocked.partition("imgkit.input=")[2].split())


def test_a_moved_pin_changes_nothing_above_its_step(project):
    recipe = lock(project.load(base=BASE, steps=STEPS))
    before, whole = above(recipe, "pip two"), api.render(recipe)
    lock(recipe, two="2.0")
    assert (above(recipe, "pip two"), api.render(recipe) != whole) == (before, True)


def test_only_a_lock_with_packages_has_the_format_that_an_older_imgkit_refuses(project):
    recipe = lock(project.load(base=BASE, steps=STEPS))
    assert json.loads(LOCK.read_text())["format"] == 2
    assert {each.state for each in api.lock([recipe], packages=False)} == {"removed"}
    assert json.loads(LOCK.read_text()) == {
        "format": 1,
        "recipe": "app",
        "variants": {"default": {"bases": {}, "refs": {}}},
    }


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([{"pip": ["one>1"]}, *STEPS[1:]], "it has no packages for 'pip one>1'"),
        ([*STEPS, {"run": "pip install three"}], "it has no packages for 'run pip install three'"),
        (STEPS[1:], "the step 'pip one' is gone"),
    ],
)
def test_a_lock_that_is_not_for_the_recipes_steps_is_refused_with_advice(project, registry, steps, cause):
    lock(project.load(base=BASE, steps=STEPS))
    [decision] = api.plan([recipe := project.load(base=BASE, steps=steps)], registry.host, locked=True)
    assert decision.error.endswith(f"{cause}\nRun `imgkit lock app --packages`.")
    with pytest.raises(UsageError, match="stale"):
        api.build([recipe])


def test_a_lock_outlasts_what_does_not_change_what_pip_is_asked(project):
    lock(project.load(base=BASE, steps=[{"run": "cd /\npip install one"}, {"pip": ["two"]}]))
    steps = [{"apt": ["git"]}, {"run": "pip install one\nmake", "name": "first"}, {"pip": ["two"], "why": "Because."}]
    assert "one==1.0" in api.render(project.load(base=BASE, steps=steps))


def test_an_architecture_without_current_pins_is_refused_and_stops_no_other(project):
    lock(project.load(base=BASE, steps=STEPS[:1]), "arm64")
    recipe = lock(project.load(base=BASE, steps=STEPS))
    assert len(lockfile.packages_for(recipe, lockfile.pins(recipe), "amd64")) == 2
    with pytest.raises(UsageError, match="imgkit lock app --packages --arch arm64"):
        lockfile.packages_for(recipe, lockfile.pins(recipe), "arm64")
    assert "stale-lock" in [each.rule for each in api.lint([recipe])]


def test_each_cell_has_its_own_pins_and_set_keeps_those_above_what_it_changes(project):
    steps = [{"pip": ["one"]}, {"pip": ["${{ second }}"]}, {"pip": ["three"]}]
    project.recipe(base=BASE, vars={"second": "two"}, matrix={"size": ["small", "big"]}, steps=steps)
    lock(api.load("app:small"))
    assert "one==2.0" in api.render(lock(api.load("app:big"), one="2.0"))
    text = api.render(api.load("app:small", variables={"second": "other"}))
    assert ("one==1.0" in text, "three==" in text) == (True, False)


@pytest.mark.parametrize(("old", "new"), [('"1.0"', '"1.0\\n--index-url x"'), ('"amd64"', '"vax"'), ('"1.0"', "1.0")])
def test_a_pin_that_was_edited_into_something_else_is_refused(project, old, new):
    recipe = lock(project.load(base=BASE, steps=STEPS))
    LOCK.write_text(LOCK.read_text().replace(old, new))
    with pytest.raises(UsageError, match="not a lock file"):
        api.render(recipe)


@pytest.fixture
def step(tmp_path, monkeypatch):
    """Runs the tool after a step that installed `fresh`, in an image that had torch."""
    monkeypatch.setattr(tool, "FILE", str(tmp_path / "pins.txt"))

    def install(path, installer="pip", *more):
        name, version = Path(path).name.split("-")
        (folder := tmp_path / f"{path}.dist-info").mkdir(parents=True)
        for file, text in {"METADATA": f"Name: {name}\nVersion: {version}\n", "INSTALLER": installer}.items():
            (folder / file).write_text(text)
        for file in more:
            (folder / file).touch()
        return folder

    def run(pins, *fresh, **spec):
        os.utime(install("site/torch-2.0+rocm") / "INSTALLER", (1, 1))
        Path(tool.FILE).write_text(pins)
        for each in fresh:
            install(*each.split())
        return tool.run({"name": "step", "key": "key", **spec}, str(tmp_path))["pins"]

    return run


def test_a_trial_finds_only_what_the_step_took_from_an_index(step):
    others = ["site/own-1 pip direct_url.json", "site/tools/_vendor/inner-1", "site/boxed-1 conda", ".cache/uv/held-1"]
    assert step("", "site/My_Name-1.0", "venv/lib/fast-2.0 uv", *others, trial="") == {"my-name": "1.0", "fast": "2.0"}


def test_two_versions_in_one_step_cannot_be_pinned(step):
    with pytest.raises(StepError, match="both a 1 and 2"):
        step("", "one/a-1", "two/a-2", trial="")


def test_a_step_that_ignores_its_pins_stops_the_build_and_one_that_the_base_meets_does_not(step):
    with pytest.raises(StepError, match=r"step:\n  it installed a 1\+cpu, and the lock has 1\nRun"):
        step("a==1\ntorch==2.0+rocm", "site/a-1+cpu")


@pytest.mark.parametrize(
    ("requirements", "news"),
    [
        (["core>=1"], "2.0"),
        (["Core<2", "core!=1.2"], "1.1"),
        (["core==1.0 --hash=sha256:00"], None),
        (["core<2; python_version < '3.9'", "core<2; extra == 'old'", "core<1", "-r other.txt"], "2.0"),
    ],
)
def test_a_release_is_news_only_within_the_bounds_that_were_in_force(requirements, news):
    found = ranges.newer(ranges.with_requirements(PINS, requirements), {"core": ["2.0", "1.2", "1.1", "1.0", "0.9"]})
    assert found.get("core", [None])[-1] == news


def test_a_release_that_the_installer_passed_over_bounds_the_package():
    pins = ranges.with_passed_over(PINS, {"core": ["1.0", "2.0"]})
    assert ranges.newer(pins, {"core": ["1.0", "1.1", "2.0", "3.0"]}) == {"core": ["1.1"]}


def test_the_index_that_a_script_names_offers_only_what_the_image_could_install(project, package_index, monkeypatch):
    package_index.publish("core", "1.0")
    package_index.publish("core", "1.1", tag="cp312-cp312-manylinux2014_x86_64")
    package_index.publish("core", "1.2", tag="cp313-cp313-manylinux2014_x86_64")
    package_index.publish("core", "1.3", tag="cp312-cp312-manylinux_2_39_x86_64")
    package_index.publish("core", "1.4", attributes='data-yanked=""')
    package_index.publish("core", "1.5", attributes='data-requires-python="&gt;=3.13"')
    package_index.publish("core", "2.0rc1")
    steps = [{"run": 'pip install -i "$OURS" core', "secrets": ["index"]}]
    recipe = project.load(base=BASE, secrets={"index": {"env": "INDEX", "as": "OURS"}}, steps=steps)
    monkeypatch.setenv("INDEX", package_index.url)
    assert offered(recipe, recipe.steps[0], PINS, ["core"]) == {"core": ["1.1", "1.0"]}
    monkeypatch.setenv("INDEX", "http://team:open-sesame@127.0.0.1:1/simple")
    with pytest.raises(ReleaseError, match="Connection refused") as raised:
        offered(recipe, recipe.steps[0], PINS, ["core"])
    assert "sesame" not in str(raised.value)


@pytest.mark.parametrize(("version", "advice"), [("4", "Upgrade imgkit"), ('"2"', "with --packages if it had any")])
def test_only_a_lock_of_a_later_format_asks_for_an_upgrade(project, version, advice):
    project.write("images/app/lock.json", f'{{"format": {version}, "recipe": "app"}}')
    with pytest.raises(UsageError, match=advice):
        lockfile.pins(project.load(base="a:1"))
