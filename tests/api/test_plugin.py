"""A check, a rule and a platform from another package, on real images."""

import os
import shutil

import pytest
from support.images import inside, make, observed, results, unique


@pytest.mark.parametrize("debug", [0, 1])
def test_its_check_and_its_rule_judge_facts_of_their_own(project, python, plugin, debug):
    image = make(project.folder, base=python, steps=[{"run": f"printf 'version=4.2\\ndebug={debug}' > /etc/acme.conf"}])
    checks = [{"settings": {"has": {"debug": "0"}}}, {"settings": {}, "name": "empty"}]
    project.recipe(base=image, platform="acme", checks=checks)
    report = project.run("verify", "app", "--image", image, "--json", env=plugin, code=1).json
    assert observed(results(report)["settings"]) == "1" * debug
    assert observed(results(report)["empty"]) == "nothing was compared"
    assert ("rule debug-left-on" in results(report)) == bool(debug)
    assert report["stack"]["toolkit"] == {"Acme SDK": "4.2"}

    faults = project.run("inspect", image, "--json", env=plugin, code=debug).json["faults"]
    expected = ("debug-left-on", "has debug=1, in an image for acme")
    assert [(each["kind"], each["evidence"]) for each in faults] == [expected] * debug


def test_a_gatherer_that_raises_is_no_pass(project, python, plugin):
    image = make(project.folder, base=python, steps=[{"run": "echo nonsense > /etc/acme.conf"}])
    assert "for the rule debug-left-on: ValueError" in project.run("inspect", image, env=plugin, code=1).err


@pytest.fixture
def upgrade(project, plugin):
    """Changes one of the plugin's files, in a copy that is installed elsewhere. Gives the environment that finds it."""
    installed, *rest = plugin["PYTHONPATH"].split(os.pathsep)

    def change(name, old, new):
        folder = shutil.copytree(installed, project.folder.parent / unique())
        text = (path := folder / "imgkit_sample" / name).read_text()
        assert old in text
        path.write_text(text.replace(old, new))
        return {"PYTHONPATH": os.pathsep.join([str(folder), *rest])}

    return change


def release(project, name, registry, env, code=5):
    arguments = ("--to", f"{registry.host}/{name}", "--version", "1", "--dry-run")
    return project.run("release", name, *arguments, env=env, code=code).err


@pytest.mark.slow
def test_an_upgrade_of_a_step_is_built_again(project, python, plugin, upgrade, shared_registry):
    name = project.recipe(name=unique(), base=python, steps=[{"motd": "hello"}])
    project.run("build", name, env=plugin)
    release(project, name, shared_registry, upgrade("step.py", "motd", "motd"), code=0)  # only its place is another
    env = upgrade("step.py", "self.text.encode()", "self.text.upper().encode()")
    assert "refused" in release(project, name, shared_registry, env)
    [built] = project.run("build", name, "--json", env=env).json
    assert inside(built["image"], "cat", "/etc/motd") == "HELLO"


@pytest.mark.parametrize(
    ("checks", "change", "refusal"),
    [
        ([{"settings": {"has": {"debug": "0"}}}], ("check.py", "== value", "!= value"), "other checks"),
        pytest.param([{"file": "/etc"}], ("rule.py", '== "1"', '== "0"'), "another version", marks=pytest.mark.slow),
    ],
    ids=["check", "rule"],
)
def test_an_upgrade_is_verified_again(project, python, plugin, upgrade, shared_registry, checks, change, refusal):
    name = project.recipe(name=unique(), base=python, steps=[{"run": "echo debug=0 > /etc/acme.conf"}], checks=checks)
    project.run("build", name, env=plugin)
    env = upgrade(*change)
    assert refusal in release(project, name, shared_registry, env)
    project.run("build", name, env=env, code=1)
