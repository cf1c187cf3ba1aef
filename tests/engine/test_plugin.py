"""A check, a rule and a platform from another package, on real images."""

import pytest
from support.images import make, observed, results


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
