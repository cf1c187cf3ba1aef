"""Runs the workflows' own scripts, job by job."""

import json
import os
import re
from pathlib import Path

import yaml
from support.images import unique
from support.project import ROOT, program, run, with_imgkit
from support.servers import PASSWORD, USER

WORKFLOWS = {path.stem: yaml.safe_load(path.read_bytes()) for path in (ROOT / ".github/workflows").glob("*.yml")}


def test_they_pass_actionlint():
    assert run(program("actionlint"), *(ROOT / ".github/workflows").glob("*.yml")) == ""


def test_a_pull_request_a_night_and_a_release(project, tiny, registry, protected_registry, docker_config):
    program("jq")
    played = set()
    checks = [{"command": "true", "device": True}]
    project.recipe(base=registry.publish(tiny, "base:1"), checks=checks, variants={"rehearsal": {}})
    project.run("render", "--all")

    def play(workflow, name, **env):
        """On a runner that has no state and is not logged in. Returns the job's outputs."""
        played.add((workflow, name))
        (docker_config / "config.json").write_text("{}")
        env |= {"REGISTRY_USER": USER, "PASSWORD": PASSWORD, "XDG_STATE_HOME": str(project.folder.parent / unique())}
        env |= {"GITHUB_OUTPUT": str(project.write("outputs", "")), "GITHUB_STEP_SUMMARY": "summary.md"}
        for step in WORKFLOWS[workflow]["jobs"][name]["steps"]:
            if "run" in step and not step["run"].startswith("pipx install"):
                run("bash", "-ec", step["run"], env=with_imgkit({**os.environ, **WORKFLOWS[workflow]["env"], **env}))
        return dict(line.split("=", 1) for line in Path("outputs").read_text().splitlines())

    [rehearsal] = json.loads(play("pull-request", "render")["rehearsals"])
    play("pull-request", "rehearse", TARGET=rehearsal)
    prefix = f"{protected_registry.host}/team"
    [entry] = json.loads(play("nightly", "plan", IMGKIT_PREFIX=prefix)["matrix"])["include"]
    play("nightly", "build", IMGKIT_PREFIX=prefix, TARGET=entry["target"])
    assert f"'{play('nightly', 'plan', IMGKIT_PREFIX=prefix)['matrix']}'" in WORKFLOWS["nightly"]["jobs"]["build"]["if"]
    image = re.search(r"`(\S+@sha256:\w+)`", Path("summary.md").read_text())[1]
    for job in ("verify", "release"):
        play("release", job, TARGET="app", IMAGE=image, REPOSITORY=f"{prefix}/released", VERSION="1.2.3")
    assert image.endswith(protected_registry.digest("team/released", "latest"))
    assert played == {(name, job) for name, workflow in WORKFLOWS.items() for job in workflow["jobs"]}
