import base64
import itertools
import json
import signal
from urllib.parse import parse_qs, urlsplit

import pytest
from support.images import make, unique
from support.project import finish
from support.servers import PASSWORD, USER, log_in, proxy

from imgkit.registry.reference import Reference
from imgkit.release import attest, evidence


@pytest.fixture
def app(project, tiny):
    """Builds and verifies a new image of one recipe."""
    name = unique()

    def build(*flags, code=0, **keys):
        project.recipe(name=name, **{"base": tiny, "env": {"BUILD": unique()}, "checks": [{"file": "/bin"}], **keys})
        project.run("build", name, *flags, code=code)
        return name

    return build


def release(project, name, host, version="1.0", *flags, **options):
    return project.run("release", name, "--to", f"{host}/app", "--version", version, *flags, **options)


def refused(project, name, registry, reason, *flags):
    before = registry.tags("app")
    assert reason in release(project, name, registry.host, "1.0", *flags, code=5).err
    assert registry.tags("app") == before


def record(registry, tag):
    listed = registry.ask("GET", f"app/manifests/{registry.digest('app', tag).replace(':', '-')}").json()["manifests"]
    [entry] = [each for each in listed if each["artifactType"] == evidence.RELEASE]
    layer = registry.ask("GET", f"app/manifests/{entry['digest']}").json()["layers"][0]
    return registry.ask("GET", f"app/blobs/{layer['digest']}").json()


def test_the_verified_bytes_get_the_tag_and_twice_is_harmless(project, engine, app, registry):
    name = app()
    assert "would tag" in release(project, name, registry.host, "1.0", "--dry-run").out
    assert registry.tags("app") == []
    first, second = (release(project, name, registry.host, "1.0", "--json").json for _ in range(2))
    assert second == first | {"already_released": True}
    assert first["digest"] == registry.digest("app", "1.0")
    assert (
        registry.ask("GET", "app/manifests/1.0").json()["config"]["digest"]
        == engine.find(f"imgkit/{name}").identity.config
    )


def test_no_report_for_this_image_is_refused(project, app, registry):
    app()
    refused(project, app("--no-verify"), registry, "has no report")


def test_a_report_for_other_checks_is_refused(project, tiny, app, registry):
    name = project.recipe(name=app(env={}), base=tiny, checks=[{"file": "/bin"}, {"file": "/etc"}])
    refused(project, name, registry, "other checks")
    project.run("verify", name)
    release(project, name, registry.host)


def test_a_report_for_another_target_is_refused(project, tiny, app, registry):
    other = project.recipe(base=tiny, checks=[{"file": "/bin"}])
    refused(project, other, registry, "and not as app", "--image", f"imgkit/{app()}")


def test_a_report_that_checked_nothing_is_refused(project, app, registry):
    refused(project, app(checks=[]), registry, "nothing was checked")


def test_an_image_older_than_its_recipe_must_be_named(project, tiny, app, registry):
    name = project.recipe(name=app(), base=tiny, env={"NEW": "1"}, checks=[{"file": "/bin"}])
    refused(project, name, registry, "not built from the recipe as it is now")
    release(project, name, registry.host, "1.0", "--image", f"imgkit/{name}")


def test_the_machine_that_built_it_sees_a_failure_on_another(project, engine, app, registry):
    name = app(checks=[{"command": "false", "device": True, "name": "gpu"}])
    pushed = Reference.parse(f"{registry.host}/nightly/app:1")
    engine.tag(engine.find(f"imgkit/{name}"), pushed)
    engine.push(pushed)
    elsewhere = {"XDG_STATE_HOME": str(project.folder / "elsewhere")}
    project.run("verify", name, "--image", pushed, "--device", "--attach", env=elsewhere, code=1)
    refused(project, name, registry, "failed: gpu", "--allow-skipped")


def test_a_failed_report_is_refused(project, app, registry):
    name = app("--no-verify", checks=[{"file": "/none"}])
    project.run("verify", name, code=1)
    refused(project, name, registry, "failed: file /none")


def test_skipped_device_checks_are_refused_unless_allowed_which_is_recorded(project, app, registry):
    name = app(checks=[{"command": "true", "device": True, "name": "gpu"}])
    refused(project, name, registry, "device checks were skipped: gpu")
    release(project, name, registry.host, "1.0", "--allow-skipped")
    assert record(registry, "1.0")["allowed_skipped"] == ["gpu"]


def test_a_pass_without_the_hardware_does_not_outweigh_a_failure_with_it(project, app, registry):
    name = app(checks=[{"command": "false", "device": True, "name": "gpu"}])
    project.run("verify", name, "--device", code=1)
    project.run("verify", name)
    refused(project, name, registry, "failed: gpu", "--allow-skipped")


def test_a_rehearsal_and_what_is_built_on_one_are_refused(project, tiny, app, registry):
    refused(project, app(stands_in_for="Nothing is real."), registry, "is a rehearsal")
    refused(project, app(base=make(project.folder, base=tiny, stands_in_for="Nothing.")), registry, "is a rehearsal")


def test_a_version_never_moves(project, app, registry):
    release(project, app(), registry.host)
    before, name = registry.digest("app", "1.0"), app()
    refused(project, name, registry, "already names other bytes")
    assert "never moves" in release(project, name, registry.host, "1.0.1", "--also", "1.0", code=5).err
    assert registry.digest("app", "1.0") == before


@pytest.mark.slow
def test_moving_tags_go_back_only_when_asked(project, app, registry):
    def latest(version, *flags, name=None):
        shown = release(project, name or app(), registry.host, version, "--also", "latest", *flags).out
        return next(
            tag for tag in registry.tags("app") if registry.digest("app", tag) == registry.digest("app", "latest")
        ), shown

    assert latest("1.9.0")[0] == "1.9.0"
    version, shown = latest("1.10.0")
    assert version == "1.10.0"
    assert "Since 1.9.0:\nchanged  env  BUILD" in shown
    version, shown = latest("1.9.1", name=(name := app()))
    assert version == "1.10.0"
    assert "--allow-older moves it" in shown
    assert latest("1.9.0", "--allow-older", "--image", f"{registry.host}/app:1.9.0", name=name)[0] == "1.9.0"


def test_one_machine_builds_a_second_verifies_and_a_third_releases(project, tiny, registry, second_engine):
    project.recipe(base=registry.publish(tiny, "base:1"), checks=[{"command": "true", "device": True}])
    [built] = project.run("nightly", "--to", f"{registry.host}/nightly", "--json").json
    third = {"XDG_STATE_HOME": str(project.folder / "third"), "DOCKER_HOST": "unix:///none"}
    assert "skipped" in release(project, "app", registry.host, "1.0", "--image", built["image"], env=third, code=5).err
    second = second_engine.env | {"XDG_STATE_HOME": str(project.folder / "second")}
    project.run("verify", "app", "--image", built["image"], "--device", env=second)
    release(project, "app", registry.host, "1.0", "--image", built["image"], env=third)
    assert built["image"].endswith(registry.digest("app", "1.0"))
    assert record(registry, "1.0")["allowed_skipped"] == []


def test_a_wrong_password_tags_nothing_and_a_rerun_completes(project, app, protected_registry, docker_config):
    name, host = app(), protected_registry.host
    log_in(docker_config, host, "wrong-password")
    ran = release(project, name, host, code=5)
    assert f"docker login {host}" in ran.err
    assert "wrong-password" not in ran.err
    assert protected_registry.tags("app") == []
    log_in(docker_config, host)
    release(project, name, host)
    assert "1.0" in protected_registry.tags("app")


def test_a_release_to_another_registry_copies_the_bytes(project, app, registry, protected_registry):
    name = app()
    release(project, name, registry.host)
    release(project, name, protected_registry.host, "1.0", "--image", f"{registry.host}/app:1.0")
    assert protected_registry.digest("app", "1.0") == registry.digest("app", "1.0")


@pytest.fixture
def nightly_image(project, tiny, registry):
    project.recipe(base=registry.publish(tiny, "base:1"), checks=[{"file": "/bin"}])
    return project.run("nightly", "--to", f"{registry.host}/nightly", "--json").json[0]["image"]


@pytest.mark.slow
def test_a_kill_at_each_write_leaves_no_tag_without_evidence_and_a_rerun_completes(project, registry, nightly_image):
    digest, run = nightly_image.partition("@")[2], {}

    def intercept(request):
        if request.command in ("GET", "HEAD") or not run or next(run["writes"]) < run["limit"]:
            return False
        run["child"].kill()
        return True

    with proxy(registry, intercept) as host:
        for limit in itertools.count():
            repository = f"r{limit}"
            arguments = ("release", "app", "--to", f"{host}/{repository}", "--version", "1.0", "--also", "latest")
            arguments += ("--image", f"{host}/nightly/app@{digest}")
            run.update(writes=itertools.count(), limit=limit, child=project.start(*arguments))
            code = finish(run["child"], None).code
            run.clear()
            tags = registry.tags(repository)
            assert tags in ([], ["1.0"], ["1.0", "latest"])
            if tags:
                listed = registry.ask("GET", f"{repository}/manifests/{digest.replace(':', '-')}").json()["manifests"]
                assert [each["artifactType"] for each in listed] == [evidence.REPORT, attest.SBOM, evidence.RELEASE]
            if code != -signal.SIGKILL:
                break
            project.run(*arguments)
            assert [registry.digest(repository, tag) for tag in ("1.0", "latest")] == [digest] * 2
    assert (code, limit > 10) == (0, True)


def test_a_registry_that_dies_mid_release(project, protected_registry, nightly_image, docker_config):
    def intercept(request):
        if request.command == "PUT" and not stopped:
            stopped.append(protected_registry.stop())
        return False

    stopped = []
    with proxy(protected_registry, intercept) as host:
        log_in(docker_config, host)
        assert "does not answer" in release(project, "app", host, "1.0", "--image", nightly_image, code=5).err
        protected_registry.start()
        assert protected_registry.tags("app") == []
        release(project, "app", host, "1.0", "--image", nightly_image)
    assert nightly_image.endswith(protected_registry.digest("app", "1.0"))


def test_a_registry_that_says_yes_and_keeps_no_tag_is_found_out(project, registry, nightly_image):
    def intercept(request):
        return request.command == "PUT" and request.path.endswith("/1.0") and request.reply(201)

    with proxy(registry, intercept) as host:
        assert "names nothing" in release(project, "app", host, "1.0", "--image", nightly_image, code=5).err


def test_tokens_and_the_referrers_api(project, registry, nightly_image, docker_config):
    """Debian's registry has neither, so the proxy adds them as the distribution specification has them."""
    referrers, basic = [], "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()

    def intercept(request):
        url, given = urlsplit(request.path), request.headers["Authorization"] or ""
        if url.path == "/token":
            token = json.dumps({"token": " ".join(parse_qs(url.query)["scope"])}).encode()
            return request.reply(200, token) if given == basic else request.reply(401)
        scope = "repository:app:pull" + ("" if request.command in ("GET", "HEAD") else ",push")
        if not given.startswith(f"Bearer {scope}"):
            challenge = f'Bearer realm="http://{request.headers["Host"]}/token",service="test",scope="{scope}"'
            return request.reply(401, headers={"WWW-Authenticate": challenge})
        if request.command == "PUT" and b'"subject"' in request.data and "/manifests/" in url.path:
            kept = {key: json.loads(request.data)[key] for key in ("artifactType", "annotations")}
            referrers.append(kept | {"digest": url.path.rpartition("/")[2]})
        return "/referrers/" in url.path and request.reply(200, json.dumps({"manifests": referrers}).encode())

    with proxy(registry, intercept) as host:
        log_in(docker_config, host)
        release(project, "app", host, "1.0", "--image", nightly_image)
        assert registry.ask("GET", "app/tags/list").json()["tags"] == ["1.0"]
        elsewhere = {"XDG_STATE_HOME": str(project.folder / "elsewhere")}
        release(project, "app", host, "1.1", "--image", f"{host}/app:1.0", env=elsewhere)
