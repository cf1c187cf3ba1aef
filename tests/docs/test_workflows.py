"""Runs the workflows' own scripts, job by job, with their variables, secrets and inputs filled in."""

import json
import os
import re
from pathlib import Path

import pytest
import yaml
from support.images import unique
from support.project import ROOT, program, run, with_imgkit
from support.servers import PASSWORD, USER
from support.signing import CHECKS, KEY_PASSWORD, cosign, crane

WORKFLOWS = {path.stem: yaml.safe_load(path.read_bytes()) for path in (ROOT / ".github/workflows").glob("*.yml")}


def filled(table, known):
    """Only for expressions like `a.b` and `a.b || 'c'`."""

    def value(found):
        choices = (each.strip() for each in found[1].split("||"))
        return next(filter(None, (each.strip("'") if "'" in each else known.get(each) for each in choices)), "")

    return {name: re.sub(r"\$\{\{(.*?)\}\}", value, text) for name, text in table.items()}


def run_steps(steps, env, known):
    for step in steps:
        if step.get("uses", "").startswith("./"):
            action = yaml.safe_load((ROOT / step["uses"] / "action.yml").read_bytes())
            inputs = {f"inputs.{name}": value for name, value in filled(step["with"], known).items()}
            run_steps(action["runs"]["steps"], env, inputs)
        elif "run" in step and not step["run"].startswith("pipx install"):
            run(
                "bash", "-ec", step["run"], env=with_imgkit({**os.environ, **env, **filled(step.get("env", {}), known)})
            )


def play(project, workflow, name, known):
    """On a runner that has no state and is not logged in. Returns the job's outputs."""
    job = WORKFLOWS[workflow]["jobs"][name]
    Path(os.environ["DOCKER_CONFIG"], "config.json").write_text("{}")
    env = filled(WORKFLOWS[workflow]["env"] | job.get("env", {}), known)
    env |= {"GITHUB_OUTPUT": str(project.write("outputs", "")), "GITHUB_STEP_SUMMARY": "summary.md"}
    run_steps(job["steps"], env | {"XDG_STATE_HOME": str(project.folder.parent / unique())}, known)
    return {name: json.loads(text) for name, _, text in (line.partition("=") for line in Path("outputs").open())}


def test_they_pass_actionlint():
    assert run(program("actionlint"), *(ROOT / ".github/workflows").glob("*.yml"), cwd=ROOT) == ""


@pytest.mark.parametrize(
    ("name", "host"),
    [
        ("team", "docker.io"),
        ("team/app", "docker.io"),
        ("registry.example.com/team", "registry.example.com"),
        ("registry:5000/team", "registry:5000"),
        ("localhost/team", "localhost"),
    ],
)
def test_they_log_in_to_the_host_that_imgkit_will_ask(project, name, host):
    project.write("bin/docker", '#!/bin/sh\necho "$1 $2 $(cat)" > login\n').chmod(0o755)
    step = {"uses": "./.github/actions/set-up", "with": {"name": name, "password": PASSWORD}}
    run_steps([step], {"PATH": f"{project.folder}/bin:{os.environ['PATH']}"}, {})
    assert Path("login").read_text() == f"login {host} {PASSWORD}\n"


def test_each_image_needs_its_runner(project, docker_config):
    with pytest.raises(AssertionError, match="one runner for each image"):
        play(project, "release", "pair", {"inputs.image": "a b", "inputs.hardware": "gpu"})


@pytest.mark.slow
def test_a_pull_request_a_night_and_a_release(project, nightlies, protected_registry, keys):
    def job(workflow, name, **matrix):
        played.add((workflow, name))
        return play(project, workflow, name, known | {f"matrix.{key}": value for key, value in matrix.items()})

    program("jq")
    played, prefix, base = set(), f"{protected_registry.host}/team", f"{nightlies.host}/base"
    crane("index", "append", "--manifest", f"{base}:amd64", "--manifest", f"{base}:arm64", "--tag", f"{base}:both")
    checks = [CHECKS[0], CHECKS[1] | {"command": "true"}]
    steps = [{"copy": {"local": "word", "to": "/word"}}]  # a layer for the cache, which arm64 can make with no RUN
    project.recipe(base=f"{base}:both", steps=steps, checks=checks, variants={"rehearsal": {}}, files={"word": "a"})
    project.run("render", "--all")
    known = {"vars.REGISTRY_USER": USER, "secrets.REGISTRY_PASSWORD": PASSWORD, "vars.IMGKIT_PREFIX": prefix}
    known |= {"vars.ARCHITECTURES": "amd64 arm64", "vars.VERIFY_PUBLIC_KEY": Path(keys[0].public).read_text()}
    for role, key in zip(("VERIFY", "RELEASE"), keys, strict=True):
        known |= {f"secrets.{role}_KEY": Path(key.private).read_text(), f"secrets.{role}_KEY_PASSWORD": KEY_PASSWORD}

    [rehearsal] = job("pull-request", "render")["rehearsals"]
    job("pull-request", "rehearse", target=rehearsal)
    for entry in job("nightly", "plan")["matrix"]["include"]:
        job("nightly", "build", **entry)
    assert job("nightly", "plan")["matrix"] == json.loads(WORKFLOWS["nightly"]["jobs"]["build"]["if"].split("'")[1])
    assert any(tag.startswith("app-amd64") for tag in protected_registry.tags("team/build-cache"))

    images = re.findall(r"`(\S+@sha256:\w+)`", Path("summary.md").read_text())
    known |= {"inputs.target": "app", "inputs.image": " ".join(images), "inputs.hardware": "gpu npu"}
    known |= {"inputs.repository": f"{prefix}/released", "inputs.version": "1.2.3"}
    pairs = job("release", "pair")["matrix"]["include"]
    assert [each["hardware"] for each in pairs] == ["gpu", "npu"]
    with pytest.raises(AssertionError, match="has no report"):  # the nightly's is not signed
        job("release", "release")
    for entry in pairs:
        job("release", "verify", **entry)
    job("release", "release")
    listed = json.loads(crane("manifest", f"{prefix}/released:latest"))["manifests"]
    assert [each["digest"] for each in listed] == [image.partition("@")[2] for image in images]
    cosign("verify", keys[1], f"{prefix}/released:1.2.3")
    assert played == {(name, each) for name, workflow in WORKFLOWS.items() for each in workflow["jobs"]}
