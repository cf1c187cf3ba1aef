"""The first recipe, written from a Dockerfile or an image."""

from pathlib import Path

import pytest
from support.images import make, unique
from support.index import wheel
from support.project import snapshot

from imgkit import api

SERVER = """
    FROM {python}
    COPY {file} /
    RUN pip install -q --break-system-packages --no-index /{file}
    USER {user}
    HEALTHCHECK CMD busybox wget -qO- http://127.0.0.1:8000/etc/passwd
    STOPSIGNAL SIGINT
    CMD ["python3", "-m", "http.server", "{port}"]
"""


def failed(report):
    return [result.name for result in report.having("failed")]


@pytest.mark.slow
def test_the_first_checks_of_a_dockerfile_pass_today_and_catch_a_drift(project, python):
    def write(version, user, port):
        file, data = wheel("web", version)
        project.write(file, data)
        project.write("Dockerfile", SERVER.format(python=python, file=file, user=user, port=port))

    write("1.0", "1000", 8000)
    path = api.init(name := unique(), dockerfile="Dockerfile")
    assert "# This one failed" not in path.read_text()
    [today] = api.build([api.load(name)], api.BuildOptions(tags=()))
    assert (today.error, today.reused) == ("", True)

    write("1.1", "0", "none")
    [drifted] = api.build([api.load(name)], api.BuildOptions(tags=()))
    assert failed(drifted.report) == ["package web", "does not run as root", "service on port 8000"]


def test_a_check_that_fails_today_is_a_comment_with_its_reason(project, tiny):
    project.write("Dockerfile", f'FROM {tiny}\nEXPOSE 80\nCMD ["/bin/cat", "/model"]\n')
    assert "is written as a comment" in project.run("init", name := unique(), "--dockerfile", "Dockerfile").err
    assert "  # - service: {port: 80}\n" in Path(f"recipes/{name}/recipe.yaml").read_text()
    assert [check.title for check in api.load(name).checks] == ["file /bin/cat"]


def test_init_warns_of_what_copy_would_take_and_writes_nothing_if_the_build_fails(project, tiny):
    project.write(".env", "KEY=1\n")
    project.write("Dockerfile", f"FROM {tiny}\nCOPY . /app\nRUN false\n")
    before = snapshot(project.folder)
    said = project.run("init", "app", "--dockerfile", "Dockerfile", code=4).err
    assert ".env is where passwords are usually kept" in said
    assert "the build gets recipes/app" in said
    assert "Dockerfile:3: step 'RUN false' failed" in said
    assert "imgkit shell" not in said
    assert snapshot(project.folder) == before


@pytest.mark.slow
def test_the_checks_of_an_image_in_a_registry_catch_the_next_one_under_its_tag(project, tiny, registry):
    def publish(release):
        steps = [{"run": f"echo 'PRETTY_NAME=\"Tiny {release}\"' > /etc/os-release"}]
        return registry.publish(make(project.folder.parent, base=tiny, steps=steps, user="7"), "vendor:latest")

    def night():
        return api.nightly([api.load(name)], registry.host)[0]

    api.init(name := unique(), image=publish("3.1"))
    assert (night().error, night().status) == ("", "unchanged")
    publish("3.10")
    assert failed(night().report) == ["Tiny 3.1"]


def test_a_recipe_with_only_checks_verifies_and_releases_any_image(project, tiny, debian, registry):
    project.recipe(checks=[{"file": "/bin/busybox"}])
    assert "has only checks" in project.run("build", "app", code=2).err
    release = ("release", "app", "--to", f"{registry.host}/app", "--version", "1.0.0", "--image")
    project.run("verify", "app", "--image", debian, code=1)
    project.run(*release, debian, code=5)
    own = make(project.folder, base=tiny)  # the engine knows the shared one by the names of registries that are gone
    project.run("verify", "app", "--image", own)
    project.run(*release, own)
    assert registry.digest("app", "1.0.0")
