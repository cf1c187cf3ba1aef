import json

from support.images import unique

from imgkit import api


def test_what_init_writes_builds_and_verifies(project, tiny):
    name = unique()
    project.run("init", name, "--base", tiny)
    assert "3 passed" in project.run("build", name).out
    project.run("init", "child", "--extends", name)
    assert "4 passed" in project.run("build", "child").out


def test_doctor_reads_the_engine_the_disk_the_logins_the_bases_and_the_devices(project, tiny, registry, docker_config):
    (docker_config / "config.json").write_text(json.dumps({"credHelpers": {"other.invalid": "absent"}}))
    project.recipe(base=registry.publish(tiny, "base:1"), platform="rocm")
    found = {each["subject"]: each for each in project.run("doctor", "app", "--json").json}
    assert [found[name]["status"] for name in ("engine", "base", "login", "devices")] == ["ok", "ok", *["warning"] * 2]
    assert "free" in found["disk"]["detail"]
    assert "/dev/kfd" in found["devices"]["detail"]
    assert "is not in its registry" in project.run("doctor", "app", "--base", f"{registry.host}/none:1", code=1).out
    project.run("doctor", env={"DOCKER_HOST": "unix:///none"}, code=3)


def test_a_base_that_cannot_be_pulled_is_named(project, engine, registry):
    said = project.run("build", project.recipe(base=f"{registry.host}/none:1"), code=4).err
    assert f"cannot pull {registry.host}/none:1" in said


def test_the_python_interface_does_what_the_commands_do(project, tiny, registry):
    recipe = project.load(name=unique(), base=registry.publish(tiny, "base:1"), checks=[{"file": "/bin"}])
    assert [each.state for each in api.lock([recipe])] == ["pinned"]
    [built] = api.build([recipe])
    assert (api.verify(recipe).image, api.inspect(recipe.tag).faults) == (built.image, ())
    assert api.plan([recipe], registry.host)[0].reasons == ("it was never built",)
    [night] = api.nightly([recipe], registry.host)
    wanted = api.ReleaseOptions(repository=f"{registry.host}/out", version="1", image=night.image)
    assert api.release(recipe, wanted).digest == registry.digest("out", "1")
