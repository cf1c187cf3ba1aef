import pytest
from support.images import docker, unique
from support.project import program

pytestmark = pytest.mark.store


def test_one_run_builds_two_targets_on_two_engines(project, engine, tiny, second_engine, second_context):
    second_engine.receive(tiny)
    here = project.recipe(name=unique(), base=tiny, checks=[{"file": "/bin"}])
    there = project.recipe(name=unique(), base=tiny, checks=[{"file": "/bin"}], context=second_context)
    project.run("build", "--all", "--jobs", "2")
    assert [bool(engine.find(f"imgkit/{name}")) for name in (here, there)] == [True, False]
    assert [bool(second_engine.docker("images", "-q", f"imgkit/{name}")) for name in (here, there)] == [False, True]


def test_one_engine_builds_and_the_one_with_the_hardware_verifies(
    project, tiny, second_engine, second_context, registry
):
    checks = [{"command": "true", "device": True}]
    name = project.recipe(name=unique(), base=tiny, checks=checks, verify_context=second_context)
    [result] = project.run("build", name, "--json").json
    assert (result["report"]["device"], result["report"]["results"][0]["status"]) == (True, "passed")
    copy = second_engine.docker("images", "-q", "--no-trunc", f"imgkit/{name}").strip()
    assert result["image"] != copy == result["report"]["image"]
    assert "copy to" not in project.run("build", name).err
    project.run("release", name, "--to", f"{registry.host}/app", "--version", "1")


def test_the_current_context_is_honoured(project, tiny, second_engine, second_context, monkeypatch):
    monkeypatch.delenv("DOCKER_HOST", raising=False)
    docker("context", "use", second_context)
    second_engine.receive(tiny)
    name = project.recipe(name=unique(), base=tiny)
    project.run("build", name)
    assert second_engine.docker("images", "-q", f"imgkit/{name}")
    assert "Did you mean 'second'?" in project.run("build", name, "--context", "secnod", code=3).err


def test_buildx_builds_from_the_bake_file(project, tiny, docker_config):
    program("docker-buildx")
    name = project.recipe(
        name=unique(),
        base=tiny,
        steps=[{"run": "A=b; echo ${A} '%{x}' > /a"}],
        checks=[{"command": "grep -x 'b %{x}' /a"}],
        variants={"other": {}},
    )
    project.run("bake", "--network", "host", "--output", "docker-bake.json")
    docker("buildx", "bake", "--allow", "network.host")
    for variant in ("latest", "other"):
        target = name if variant == "latest" else f"{name}:{variant}"
        project.run("verify", target, "--image", f"imgkit/{name}:{variant}-unverified")
