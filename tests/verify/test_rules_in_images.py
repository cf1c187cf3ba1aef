"""The rules and the start in real verifications."""

from dataclasses import replace

import pytest
from support.images import assert_read_alike, docker, inside, make, observed, results, unique
from support.project import until

from imgkit import api
from imgkit.engine.container import Container

CHECKS = [{"file": "/etc/passwd"}]
# Of two plugins, one cannot load in the base already, and only root may read it.
VENDOR = """
mkdir -p /opt/vendor/lib /opt/vendor/private; cd /opt/vendor
for name in core mpi; do echo "int $name;" | gcc -shared -x c - -o lib/lib$name.so; done
echo | gcc -shared -x c - -Llib -Wl,--no-as-needed -lcore -o works.so
echo | gcc -shared -x c - -Llib -Wl,--no-as-needed -lmpi -o private/optional.so
rm lib/libmpi.so; chmod 700 private
"""
OPTIONAL, WORKS = "/opt/vendor/private/optional.so", "/opt/vendor/works.so"


def verdicts(report):
    return {each.subject: each.verdict for each in report.findings if each.severity == "fault"}


def build(recipe, **options):
    [result] = api.build([recipe], api.BuildOptions(**options))
    return result


def test_a_misspelt_command_gets_no_tag_and_cannot_be_released(project, python, engine, registry):
    name = project.recipe(name=unique(), base=python, cmd=["uvicron", "mian:app"], checks=CHECKS)
    [built] = project.run("build", name, "--json", code=1).json
    assert "uvicron is not on the PATH" in observed(results(built["report"])["start"])
    assert not built["tags"] and not engine.find(f"imgkit/{name}:latest")
    refused = project.run(
        "release", name, "--version", "1.0", "--to", f"{registry.host}/app", "--image", built["image"], code=None
    )
    assert refused.code and "failed: start" in refused.err


@pytest.mark.slow
def test_only_the_recipes_faults_count_with_the_base_at_hand_or_without_it(
    project, python, engine, monkeypatch, tmp_path
):
    base = make(project.folder, base=python, steps=[{"run": VENDOR}], env={"LD_LIBRARY_PATH": "/opt/vendor/lib"})
    keys = {"name": unique(), "base": base, "user": "1000", "checks": [{"command": "true"}]}
    sound = project.load(steps=[{"run": "touch /a"}], **keys)
    first = build(sound)
    assert (first.error, verdicts(first.report)) == ("", {OPTIONAL: "warning"})
    assert build(sound).report.created == first.report.created
    strict = build(sound, strict=True)
    assert (strict.exit_code, strict.report.strict, verdicts(strict.report)) == (1, True, {OPTIONAL: "failed"})

    breaking = project.load(steps=[{"run": "rm /opt/vendor/lib/libcore.so"}], **keys)
    broken = build(breaking)
    expected = {OPTIONAL: "warning", WORKS: "failed"}
    assert (broken.tags, verdicts(broken.report)) == ((), expected)
    # As from the portable Dockerfile or an earlier imgkit, which do not record where the base ends.
    monkeypatch.setattr("imgkit.verify.base_image.record", lambda *_: "")
    unrecorded = build(replace(breaking, variant="other"), verify=False, tags=()).image

    docker("rmi", "--no-prune", base)
    for image in () if engine.is_podman else (broken.image, unrecorded):
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / unique()))
        assert verdicts(api.verify(breaking, image)) == expected
        until(lambda: not docker("images", "-q", "--filter", "label=imgkit.temporary"))  # another test may have one

    made = []
    monkeypatch.setattr(Container, "_create", lambda self, create=Container._create: made.append(create(self)))
    assert verdicts(api.verify(breaking, unrecorded)) == expected
    assert len(made) == 1, "only the checks run again"


@pytest.mark.parametrize("whole", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.slow
def test_a_fault_of_a_repacked_image_is_still_traced_to_the_base_or_to_the_recipe(project, python, whole):
    base = make(project.folder, base=python, steps=[{"run": VENDOR}], env={"LD_LIBRARY_PATH": "/opt/vendor/lib"})
    keys = {"name": unique(), "base": base, "layers": {"base": whole}}
    broken = build(project.load(steps=[{"run": "rm /opt/vendor/lib/libcore.so"}], **keys))
    assert verdicts(broken.report) == {OPTIONAL: "warning", WORKS: "failed"}


@pytest.mark.slow
def test_a_fault_of_a_base_without_python_is_still_the_bases(project, python, tiny):
    stages = {"make": {"base": python, "steps": [{"run": VENDOR}]}}
    steps = [{"copy": {"stage": "make", "from": "/opt/vendor/private", "to": "/opt/vendor/private"}}]
    base = make(project.folder, base=tiny, stages=stages, steps=steps)
    gather = "mkdir /out; cp -a --parents /usr/lib/python3.* /out; cp -L --parents /usr/bin/python3 $(ldd /usr/bin/python3 | grep -o '/[^ ]*') /out"  # noqa: E501
    stages = {"make": {"base": python, "steps": [{"run": gather}]}}
    steps = [{"copy": {"stage": "make", "from": "/out", "to": "/"}}]
    built = build(project.load(name=unique(), base=base, stages=stages, steps=steps))
    assert verdicts(built.report)[OPTIONAL] == "warning"


@pytest.mark.parametrize("base", ["python", "tiny"])
@pytest.mark.one_in(2)
def test_an_inherited_entrypoint_must_start_as_the_images_user(project, request, base):
    script = "printf '#!/bin/sh\\nexit 3\\n' > /start; chmod 744 /start"
    parent = make(project.folder, base=request.getfixturevalue(base), steps=[{"run": script}], entrypoint=["/start"])
    keys = {"name": unique(), "base": parent, "user": "1000"}
    failure, trial = build(project.load(**keys)).report.having("failed")
    assert "Permission denied" in trial.misses[0].observed
    assert "user 1000 may not execute /start, which has the mode 0744" in failure.misses[0].observed
    unparsed = build(project.load(steps=[{"run": "chown 1000 /start; sed -i '2i fi' /start"}], **keys))
    assert "has a syntax error" in unparsed.report.having("failed")[0].misses[0].observed
    report = build(project.load(steps=[{"run": "chown 1000 /start"}], **keys)).report
    assert [each.name for each in report.having("failed")] == ["trial"]
    assert (report.started, "exited with code 3" in report.trial.reached) == ("command", True)


@pytest.mark.slow
def test_slimming_fails_just_where_it_breaks_an_import(project, python):
    def slimmed(folder):
        remove = f"find /usr/local/lib -type d -name {folder} -prune -print -exec rm -r {{}} + | grep ."
        built = build(project.load(name=unique(), base=python, steps=[{"pip": ["boto3==1.35.0"]}, {"run": remove}]))
        assert_read_alike(built.image)
        return verdicts(built.report), inside(built.image, "python3", "-c", "import boto3", check=False).stderr

    assert slimmed("contrib") == ({}, "")
    found, error = slimmed("docs")
    assert "No module named 'botocore.docs'" in error
    assert {subject.split()[0]: verdict for subject, verdict in found.items()} == {
        "boto3": "failed",
        "botocore": "failed",
    }
