import json
import time
from pathlib import Path

import pytest
from support.images import docker, inside, make, unique
from support.project import commit
from support.servers import proxy

from imgkit.engine.client import Engine
from imgkit.registry.reference import Reference


def small(base, text="1", **keys):
    return {"base": base, "steps": [{"run": f"echo {text} > /a"}], "checks": [{"command": "test -s /a"}], **keys}


def night(project, prefix, *flags, **options):
    return {each["target"]: each for each in project.run("nightly", "--to", prefix, "--json", *flags, **options).json}


def reasons(project, prefix, *flags):
    matrix = project.run("plan", "--to", prefix, "--json", *flags, env={"DOCKER_HOST": "unix:///none"}).json
    return {each["target"]: " ".join(each["reasons"]) for each in matrix["include"]}


def move(project, registry, tiny, name):
    return registry.publish(make(project.folder.parent, base=tiny, env={"MOVED": unique()}), name)


def test_three_nights_and_a_release_from_an_engine_that_never_built(project, tiny, protected_registry, second_engine):
    registry, prefix = protected_registry, f"{protected_registry.host}/team"
    for name in ("one", "two"):
        project.recipe(name=name, **small(move(project, registry, tiny, f"vendor/{name}:1"), unique()))

    def fresh_runner():
        return {"XDG_STATE_HOME": str(project.folder.parent / unique())}

    first = night(project, prefix, env=fresh_runner())
    assert [(each["status"], each["reasons"]) for each in first.values()] == [("published", ["it was never built"])] * 2
    dated, moving = (tag.rpartition(":")[2] for tag in first["one"]["tags"])
    assert registry.tags("team/one") == [moving, dated]
    assert first["one"]["image"].endswith(registry.digest("team/one", "nightly"))

    second = night(project, prefix, env=fresh_runner() | second_engine.env)
    assert [each["status"] for each in second.values()] == ["unchanged"] * 2
    assert registry.host not in second_engine.docker("images")

    move(project, registry, tiny, "vendor/two:1")
    third = night(project, prefix, "--summary", "summary.md", "--html", "night.html", env=fresh_runner())
    assert (third["one"]["image"], third["two"]["status"]) == (first["one"]["image"], "published")
    [reason] = third["two"]["reasons"]
    assert reason.startswith(f"the base {registry.host}/vendor/two:1 moved from sha256:")
    assert all("MOVED" in Path(name).read_text() for name in ("summary.md", "night.html"))

    arguments = ("--to", f"{prefix}/released", "--version", "1.0", "--image", f"{prefix}/two:nightly")
    project.run("release", "two", *arguments, env=fresh_runner() | second_engine.env)
    assert registry.digest("team/released", "1.0") == third["two"]["image"].partition("@")[2]
    assert registry.host not in second_engine.docker("images")
    second_engine.docker("pull", f"{prefix}/released:1.0")
    labels = json.loads(second_engine.docker("inspect", f"{prefix}/released:1.0"))[0]["Config"]["Labels"]
    assert labels["org.opencontainers.image.base.digest"] == registry.digest("vendor/two", "1")
    assert labels["org.opencontainers.image.title"] == "two"


def test_plan_gives_each_reason(project, tiny, registry):
    keys = small(registry.publish(tiny, "base:1"), args={"MODE": "a"}, files={"f": "one"})
    keys["steps"].append({"file": {"from": "f", "to": "/f"}})
    project.recipe(**keys)
    night(project, registry.host)
    project.recipe(**keys | {"steps": [keys["steps"][0] | {"why": "Only a comment."}, keys["steps"][1]]})
    assert reasons(project, registry.host, "--max-age", "1d") == {}
    assert "older than --max-age" in reasons(project, registry.host, "--max-age", "0s")["app"]
    assert "build arguments changed" in reasons(project, registry.host, "--build-arg", "MODE=b")["app"]
    project.recipe(**keys | {"checks": [{"file": "/f"}]})
    assert "today's checks" in reasons(project, registry.host)["app"]
    project.recipe(**keys | {"files": {"f": "two"}})
    assert "one of its files changed" in reasons(project, registry.host)["app"]


@pytest.mark.slow
def test_max_age_really_runs_the_steps_again(project, tiny, registry):
    project.recipe(**small(registry.publish(tiny, "base:1"), "$(cat /proc/sys/kernel/random/uuid)"))
    runs = [night(project, registry.host, "--max-age", "0s")["app"]["report"]["image"] for _ in range(2)]
    assert len({inside(image, "cat", "/a") for image in runs}) == 2


@pytest.mark.slow
def test_failures_and_a_vanished_base_stop_and_replace_nothing_else(project, tiny, registry):
    base = registry.publish(tiny, "base:1")
    for name in ("bad", "good", "lost"):
        project.recipe(name=name, **small(registry.publish(tiny, "doomed:1") if name == "lost" else base))
    night(project, registry.host, "--jobs", "3")
    before = {name: (registry.digest(name, "nightly"), registry.tags(name)) for name in ("bad", "lost")}
    assert registry.ask("DELETE", f"doomed/manifests/{registry.digest('doomed', '1')}").ok
    project.recipe(name="bad", **small(base, checks=[{"command": "false", "name": "a|b <i>"}]))
    project.recipe(name="good", **small(base, "2"))
    summary = project.run("nightly", "--to", registry.host, code=5).out
    assert summary.startswith("# Nightly run: 2 failed, 1 published\n")
    assert "doomed:1 is not in its registry" in summary
    assert "| bad | failed | a¦b `<i>:` exit code" in summary
    assert before == {name: (registry.digest(name, "nightly"), registry.tags(name)) for name in before}


@pytest.mark.slow
def test_a_target_follows_the_target_that_it_is_built_on(project, tiny, registry):
    parent, base = unique(), registry.publish(tiny, "base:1")
    project.recipe(name=parent, **small(base))
    project.recipe(name="child", base=f"imgkit/{parent}", checks=[{"file": "/a"}])
    night(project, registry.host)
    assert reasons(project, registry.host) == {}
    project.recipe(name=parent, **small(base, "2"))
    assert "is to be rebuilt" in reasons(project, registry.host)["child"]
    assert inside(night(project, registry.host)["child"]["report"]["image"], "cat", "/a") == "2\n"


@pytest.mark.slow
def test_a_moved_ref_is_rebuilt_and_a_patch_that_is_now_upstream_is_named(project, python, tiny, registry, git_server):
    folder, url = git_server
    edit = {"name": "fix", "root": "/src", "file": "a", "find": "broken", "replace": "mended"}
    stage = {"steps": [{"source": {"git": url, "ref": "main", "into": "/src"}}, {"patch": edit}]}
    stage["base"] = registry.publish(python, "python:1")
    copy = {"copy": {"stage": "build", "from": "/src/a", "to": "/a"}}
    project.recipe(base=registry.publish(tiny, "base:1"), stages={"build": stage}, steps=[copy])
    for text in ("broken", "mended"):
        (folder / "a").write_text(text)
        head = commit(folder)
        summary = project.run("nightly", "--to", registry.host, "--network", "host").out
    assert f"to {head[:12]}" in summary
    assert "patch fix went from applied to already-applied; now upstream: remove it" in summary


@pytest.mark.slow
def test_a_registry_that_stops_mid_push_moves_no_tag(project, tiny, registry):
    broken = []

    def intercept(request):
        if broken and request.command in ("PATCH", "PUT") and "/blobs/" in request.path:
            return request.reply(400, b'{"errors": [{"code": "DENIED", "message": "storage is gone"}]}')
        return False

    with proxy(registry, intercept) as host:
        base = registry.publish(tiny, "base:1")
        project.recipe(**small(base))
        night(project, host)
        before = registry.tags("app"), registry.digest("app", "nightly")
        project.recipe(**small(base, unique()))
        broken.append(True)
        # The containerd store passes on the registry's status, and not its words.
        said = "400 Bad Request" if Engine().has_containerd_store() else "storage is gone"
        assert said in night(project, host, code=5)["app"]["error"]
        assert (registry.tags("app"), registry.digest("app", "nightly")) == before
        broken.clear()
        assert night(project, host)["app"]["status"] == "published"


def test_a_quiet_layer_outlasts_the_clients_timeout(project, tiny, registry):
    def intercept(request):
        time.sleep(3 if request.data and "/blobs/" in request.path else 0)

    engine = Engine()
    with proxy(registry, intercept) as host:
        reference = Reference.parse(f"{host}/app:1")
        engine.tag(engine.find(tiny), reference)
        engine.api.timeout = 1
        engine.push(reference)
    assert registry.tags("app") == ["1"]


@pytest.fixture
def locked(project, tiny, registry, git_server):
    base = move(project, registry, tiny, "base:1")
    project.recipe(base=base, vars={"a": "1"}, steps=[{"source": {"git": git_server[1], "ref": "main", "into": "/s"}}])
    project.run("lock")
    return base


def test_rendering_uses_the_lock_until_update_says_what_moved(project, tiny, registry, git_server, locked):
    old = registry.digest("base", "1"), json.loads(Path("images/app/lock.json").read_text())
    move(project, registry, tiny, "base:1")
    head = commit(git_server[0])
    assert {each["state"] for each in project.run("lock", "--json").json} == {"kept"}
    assert json.loads(Path("images/app/lock.json").read_text()) == old[1]
    rendered = project.run("render", "app", "--stdout").out
    assert f"FROM {locked}@{old[0]} " in rendered
    assert head not in rendered
    moved = project.run("lock", "--update").out
    assert f"{old[0]} -> {registry.digest('base', '1')}" in moved
    assert head in moved
    assert head in project.run("render", "app", "--stdout").out


def test_a_stale_or_broken_lock_is_refused_with_advice(project, registry, locked):
    assert "FROM other:1 " in project.run("render", "app", "--stdout", "--base", "other:1").out
    project.recipe(base=f"{registry.host}/base:2")
    assert "Run `imgkit lock app`" in project.run("render", "app", code=2).err
    assert "is not in its registry" in project.run("lock", code=5).err
    project.write("images/app/lock.json", "<<<<<<< HEAD\n")
    assert "not a lock file" in project.run("render", "app", code=2).err


@pytest.mark.slow
def test_a_build_pulls_the_locked_base_with_the_users_login_and_ignores_other_helpers(
    project, tiny, protected_registry, docker_config, builder
):
    old = make(project.folder.parent, base=tiny, env={"WHICH": unique()})
    base = protected_registry.publish(old, "base:1")
    expected = inside(old, "env").partition("WHICH=")[2].split()[0]
    docker("rmi", "-f", old)
    project.recipe(base=base, checks=[{"command": f"test $WHICH = {expected}"}])
    project.run("lock")
    move(project, protected_registry, tiny, "base:1")
    config = json.loads((docker_config / "config.json").read_text())
    (docker_config / "config.json").write_text(json.dumps(config | {"credHelpers": {"other.invalid": "absent"}}))
    ran = project.run("build", "app", "--json")
    assert f"pull {base}@" in ran.err
    assert ran.json[0]["report"]["resolved"][base] in Path("images/app/lock.json").read_text()


@pytest.mark.slow
def test_cells_share_a_repository_and_set_leaves_their_nightlies_alone(project, tiny, registry):
    base, repository = move(project, registry, tiny, "base:1"), f"{registry.host}/app"
    keys = {"matrix": {"size": ["slim", "full"]}, "vars": {"level": "1"}, "env": {"LEVEL": "${{ level }}"}}
    project.recipe(**small(base, "${{ size }}", **keys, variants={"rehearsal": {}}))
    first = night(project, registry.host, "app:*")
    assert {target: each["tags"][1] for target, each in first.items()} == {
        "app:slim": f"{repository}:nightly-slim",
        "app:full": f"{repository}:nightly-full",
    }
    other = night(project, registry.host, "app:slim", "--set", "level=2")["app:slim"]
    assert other["tags"][1] == f"{repository}:nightly-level-2-slim"
    assert first["app:slim"]["image"].endswith(registry.digest("app", "nightly-slim"))
    assert reasons(project, registry.host) == {}

    release = ("release", "--to", repository, "--json", "--version")
    refused = project.run(*release, "1.0", "app", "--image", f"{repository}:nightly-level-2", code=5)
    assert "app:full: refused" in refused.err
    assert not [tag for tag in registry.tags("app") if tag.startswith("1.0")]
    project.run(*release, "1.0", "app", "--image", f"{repository}:nightly")
    assert first["app:full"]["image"].endswith(registry.digest("app", "1.0-full"))
    newer = project.run(*release, "1.1", "app:slim", "--image", other["tags"][1]).json
    assert (newer["version"], newer["previous"]) == ("1.1-slim", "1.0-slim")
    assert [each["name"] for each in newer["changes"]] == ["LEVEL"]
