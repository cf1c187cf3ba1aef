"""A release with no --image takes the target's own tag only if a build would give that image now."""

import functools
import json
import os
from pathlib import Path

import pytest
from support.images import docker, make, unique
from support.offline import downloading
from support.project import commit

from imgkit import api

CHECKS = [{"file": "/bin"}]


@pytest.fixture
def app(project, shared_registry, docker_config):
    return functools.partial(project.load, name=unique(), checks=CHECKS)


@pytest.fixture
def refusal(shared_registry):
    def attempt(recipe, **options):
        to = f"{shared_registry.host}/{unique()}"
        try:
            api.release(recipe, api.ReleaseOptions(repository=to, version="1", dry_run=True, **options))
        except api.ReleaseError as error:
            return str(error)
        return ""

    return attempt


def build(recipe, **options):
    [built] = api.build([recipe], api.BuildOptions(**options))
    assert not built.error, built.error


def another(project, tiny, name=None):
    return make(project.folder, name, base=tiny, env={"WHICH": unique()})


def test_a_base_that_the_lock_has_moved(project, tiny, shared_registry, app, refusal):
    path = f"{unique()}:1"
    recipe = app(base=shared_registry.publish(another(project, tiny), path))
    api.lock([recipe])
    build(recipe)
    shared_registry.publish(another(project, tiny), path)
    assert refusal(recipe) == ""
    api.lock([recipe], update=True)
    assert "and the lock now has" in refusal(recipe)
    assert refusal(recipe, image=recipe.tag) == ""
    build(recipe)
    assert refusal(recipe) == ""


@pytest.mark.slow
def test_a_base_that_was_built_again(project, tiny, app, refusal):
    build(recipe := app(base=another(project, tiny, parent := unique())))
    another(project, tiny, parent)
    assert "and the engine now has" in refusal(recipe)
    build(recipe)
    assert refusal(recipe) == ""


def test_a_build_argument(project, tiny, shared_registry, app, refusal):
    build(recipe := app(base=tiny, args={"DEBUG": "0"}), build_args={"DEBUG": "1"})
    assert "was built with --build-arg DEBUG=1, and this release is for the default arguments" in refusal(recipe)
    assert "DEBUG=2" in refusal(recipe, image=recipe.tag, build_args={"DEBUG": "2"})
    arguments = ("release", recipe.name, "--to", f"{shared_registry.host}/{unique()}", "--version", "1", "--dry-run")
    assert "with --build-arg DEBUG=1" in project.run(*arguments, "--build-arg", "DEBUG=1").out
    with pytest.raises(api.UsageError, match="no build argument is named 'DEBUGG'"):
        refusal(recipe, build_args={"DEBUGG": "1"})


def test_an_argument_that_docker_build_may_have_given(tiny, app, refusal):
    recipe = app(base=tiny, args={"DEBUG": "0"})
    docker("build", "--build-arg", "DEBUG=1", "-t", recipe.tag, "-", input=api.render(recipe))
    assert api.verify(recipe).passed
    assert "imgkit did not build" in refusal(recipe)


@pytest.mark.slow
def test_a_ref_that_the_lock_has_moved(python, git_server, app, refusal):
    folder, url = git_server
    recipe = app(base=python, steps=[{"source": {"git": url, "ref": "main", "into": "/src"}}])
    api.lock([recipe])
    build(recipe, network="host")
    head = commit(folder)
    assert refusal(recipe) == ""
    api.lock([recipe], update=True)
    assert f"and the lock now has {head[:12]}" in refusal(recipe)


@pytest.mark.slow
def test_a_package_that_the_lock_has_moved(python, app, refusal):
    recipe = app(base=python, steps=[{"pip": ["six"]}])
    with downloading():
        api.lock([recipe], packages=True)
        build(recipe, verify=False)
    api.verify(recipe)
    assert refusal(recipe) == ""
    lock = json.loads((path := Path(f"images/{recipe.name}/lock.json")).read_text())
    [[step]] = lock["variants"]["default"]["packages"].values()
    step["versions"]["six"] = "1.15.0"
    path.write_text(json.dumps(lock))
    assert "not built with the package pins that the lock now has" in refusal(recipe)


def test_a_container_that_was_committed_under_the_targets_tag(tiny, app, refusal, builder):
    build(recipe := app(base=tiny))
    assert refusal(recipe) == ""
    docker("run", "--name", container := unique(), "--network", "none", recipe.tag, "touch", "/hotfix")
    docker("commit", container, recipe.tag)
    docker("rm", container)
    assert api.verify(recipe).passed
    assert "changed after its build" in refusal(recipe)


def test_a_base_that_has_moved_under_the_portable_dockerfile(project, tiny, app, refusal):
    base = make(project.folder, name := unique(), base=tiny, steps=[{"run": "touch /old"}])
    recipe = app(base=base)
    docker("build", "-t", recipe.tag, "-", input=api.render(recipe), env=os.environ | {"DOCKER_BUILDKIT": "0"})
    assert (api.verify(recipe).passed, refusal(recipe)) == (True, "")
    make(project.folder, name, base=tiny, steps=[{"run": "touch /new"}])
    assert "is not built on today's" in refusal(recipe)


def test_an_edited_file_asks_for_a_build_and_an_edit_that_is_undone_blocks_nothing(tiny, app, refusal):
    keys = {"base": tiny, "steps": [{"file": {"from": "run", "to": "/run.sh"}}]}
    build(app(**keys, files={"run": "first"}))
    assert "Build it again" in refusal(edited := app(**keys, files={"run": "second"}))
    assert not api.verify(edited).passed
    build(undone := app(**keys, files={"run": "first"}))
    assert refusal(undone) == ""


def test_a_named_image_of_another_variant_is_refused_unless_only_its_checks_differ(tiny, app, refusal):
    variants = {"debug": {"env": {"DEBUG": "1"}}, "strict": {}}
    build(plain := app(base=tiny, variants=variants, checks=[*CHECKS, {"file": "/bin/sh", "only": ["strict"]}]))
    debug, strict = (api.load(f"{plain.name}:{each}") for each in variants)
    assert f"was built as {plain.target}" in refusal(debug, image=plain.tag)
    assert [api.verify(each, plain.tag).passed for each in (debug, strict)] == [True, True]
    assert f"was built as {plain.target}" in refusal(debug, image=plain.tag)
    assert refusal(strict, image=plain.tag) == ""


@pytest.mark.store
def test_a_release_says_what_it_rests_on_and_never_on_replaced_files(project, tiny, app, refusal, shared_registry):
    project.write("src/lib/main.py", "mended")
    steps = [{"run": f"mkdir -p /app/lib /data; echo {unique()} | tee /app/lib/main.py > /data/README"}]
    for mount in ("src:/app", "src/lib/main.py:/app/lib/main.py"):
        build(recipe := app(base=tiny, steps=steps), mounts=(mount,))
        assert "in the place of its own /app/lib/main.py" in refusal(recipe)
    api.verify(recipe, mounts=["src:/data"], network="host")
    options = api.ReleaseOptions(
        repository=f"{shared_registry.host}/app", version=unique(), image=recipe.tag, dry_run=True
    )
    assert api.release(app(base=tiny, steps=[*steps, {"run": "true"}]), options).warnings == (
        "it was verified with a `-v` at /data",
        "it was verified with --network host",
        f"{recipe.tag} was not built from the recipe as it is now",
    )


def test_a_pass_whose_command_came_from_a_mount_allows_no_release(project, tiny, app, refusal):
    project.write("src/run.sh", "true")
    keys = {"base": tiny, "cmd": ["sh", "/app/run.sh"]}
    build(recipe := app(**keys), mounts=("src:/app",))
    assert "in the place of its own /app/run.sh" in refusal(recipe)
    build(recipe := app(**keys, trial={"mounts": [{"from": "../../src", "to": "/app"}]}))
    assert refusal(recipe) == ""


def test_a_target_below_that_is_stale_or_has_failed_stops_the_release(project, tiny, app, refusal):
    parent = functools.partial(project.load, name=unique(), base=tiny, args={"DEBUG": "0"}, checks=CHECKS)
    build(parent(), build_args={"DEBUG": "1"})
    build(child := app(base=parent().tag))
    assert "was built with --build-arg DEBUG=1" in refusal(child)
    build(parent())
    build(child)
    assert refusal(child) == ""
    assert not api.verify(parent(checks=[{"file": "/absent"}])).passed
    assert "has failed its verification" in refusal(child)
    assert f"{parent(env={'NEW': '1'}).tag} was not built from the recipe as it is now" in refusal(child)
