"""`bisect` on real images: between any two, and in a nightly."""

import json
import shutil

import pytest
from support.images import docker, make, unique

from imgkit import api

NAMES = [f"p{number:02}" for number in range(40)]


def write_packages(version, **code):
    """A script that lays forty packages out as pip would."""
    lines = ["mkdir /site; cd /site"]
    for name in NAMES:
        info = f"{name}-{version}.dist-info"
        lines += [
            f"mkdir {name} {info}; echo 'V={version}; {code.get(name, '')}' > {name}/values",
            f"printf 'Name: {name}\\nVersion: {version}\\n' > {info}/METADATA; echo {name}/values,, > {info}/RECORD",
        ]
    return "\n".join(lines)


@pytest.fixture(scope="module")
def images(tiny, workshop):
    steps = [[{"run": write_packages(1)}], [{"run": write_packages(2, p29="echo p29 is broken; exit 1")}]]
    return [make(workshop, base=tiny, steps=each) for each in steps]


def bisect(project, images, script, code=0):
    return project.run("bisect", "--good", images[0], "--bad", images[1], "--json", "--", "sh", "-c", script, code=code)


def named(ran):
    return [(each["name"], each["before"], each["after"]) for each in ran.json["culprits"]]


def test_a_culprit_that_the_error_names_is_found_and_confirmed_in_eight_runs(project, images):
    ran = bisect(project, images, "for each in /site/*/values; do . $each; done")
    assert (named(ran), ran.json["error"]) == ([("p29", "1", "2")], "p29 is broken")
    assert ran.err.count(" moved\n") == ran.json["runs"] + ran.json["repeats"] == 8
    target = images[1].partition("/")[2].partition(":")[0]
    assert len(set(docker("images", "-aq", "--filter", f"label=imgkit.target={target}").split())) == 1


@pytest.mark.slow
def test_a_pair_that_fails_in_silence_is_named(project, images):
    ran = bisect(project, images, "! { grep -q V=2 /site/p07/values && grep -q V=2 /site/p33/values; }")
    assert named(ran) == [("p07", "1", "2"), ("p33", "1", "2")]


@pytest.mark.slow
def test_a_package_that_was_added_is_taken_away_with_its_folders(project, tiny):
    add = "mkdir -p /s/new/inner /s/new-1.dist-info; cd /s; touch new/inner/a; cd *-info; echo new/inner/a,, > RECORD"
    steps = (
        [{"run": "mkdir /s; echo 1 > /other"}],
        [{"run": f"{add}; printf 'Name: new\\nVersion: 1' > METADATA; echo 2 > /other"}],
    )
    found = api.bisect_images(
        *(make(project.folder, base=tiny, steps=each) for each in steps), ["sh", "-c", 'test -z "$(ls /s)"']
    )
    assert found.text.startswith("new 1, added breaks")


def test_the_wrong_words_are_refused(project):
    for words in (["app"], ["--good", "a", "--", "true"], ["a", "b", "--to", "example.com/team"]):
        assert "--good and --bad" in project.run("bisect", *words, code=2).err


class Nights:
    def __init__(self, project, index, registry, python):
        self.project, self.index, self.registry, self.python = project, index, registry, python
        self.base = registry.publish(python, "base:1")
        for name in ("fine", "broken"):
            index.publish(name, "1")
        steps = [{"pip": ["fine", "broken"]}]
        checks = [
            {"python": "fine"},
            {"command": "python3 -c 'import broken'; test ! -e /marker", "name": "it imports"},
        ]
        self.name = project.recipe(name=unique(), base=self.base, steps=steps, checks=checks)
        self.run("nightly")

    def run(self, command, *flags, code=0):
        return self.project.run(command, self.name, "--to", self.registry.host, *flags, code=code)


@pytest.fixture
def nights(project, package_index, registry, python):
    return Nights(project, package_index, registry, python)


@pytest.mark.slow
def test_a_failed_nightly_leads_with_its_culprit_and_writes_a_lock_that_builds(project, nights):
    nights.index.publish("fine", "2")
    nights.index.publish("broken", "2", code="raise RuntimeError('no __such__ thing')")
    summary = nights.run("nightly", "--max-age", "0", "--html", "night.html", code=1).out
    assert "| failed | broken 1 -> 2 breaks 'it imports'. RuntimeError: no `__such__` thing |" in summary
    assert "\\" not in summary
    assert "last image that passed" in (project.folder / "night.html").read_text()

    proposed = project.folder / "images" / nights.name / "lock.proposed.json"
    [step] = json.loads(proposed.read_text())["variants"]["default"]["packages"]["amd64"]
    assert step["versions"] == {"broken": "1", "fine": "2"}
    shutil.copy(proposed, proposed.with_name("lock.json"))
    project.run("build", nights.name)


@pytest.mark.slow
def test_a_base_that_moved_is_named_and_held_back(project, nights):
    old = nights.registry.digest("base", "1")
    nights.index.publish("fine", "2")
    nights.registry.publish(make(project.folder, base=nights.python, steps=[{"run": "touch /marker"}]), "base:1")
    assert nights.run("nightly", "--no-bisect", "--json", code=1).json[0]["bisection"] is None
    found = nights.run("bisect", "--json").json
    assert [(each["name"], each["before"]) for each in found["culprits"]] == [("the base", old)]
    assert old in (project.folder / found["lock"]).read_text()
    assert "has no unit" in nights.run("bisect", "--limit", "30", code=2).err
    assert nights.run("bisect", "--limit", "0s", "--json", code=1).json["outcome"] == "timeout"


@pytest.mark.slow
def test_a_real_break_between_two_dates_of_an_unpinned_install(project, with_uv):
    """Flask 2.2.2 set no upper bound for Werkzeug, whose 3.0 came out on 2023-09-30."""
    steps = (
        [{"pip": {"packages": ["flask==2.2.2", "requests"], "installer": "uv", "options": [f"--exclude-newer={day}"]}}]
        for day in ("2023-09-01", "2024-06-01")
    )
    found = api.bisect_images(
        *(make(project.folder, base=with_uv, steps=each) for each in steps), ["python3", "-c", "import flask"]
    )
    assert [(each.name, each.before[0], each.after[0]) for each in found.culprits] == [("werkzeug", "2", "3")]
    assert (found.changes > 5, "url_quote" in found.error) == (True, True)
