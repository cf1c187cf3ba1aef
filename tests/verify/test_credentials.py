"""A credential in one of the recipe's layers fails the verification."""

import pytest
from support.images import docker, make, unique
from support.project import git, run

from imgkit import api
from imgkit.engine.client import Engine
from imgkit.engine.container import Container
from imgkit.image import credential_scan

CHECKS = [{"file": "/bin/sh"}]


def verified(project, **keys):
    """The image's verdict, and the subjects of its credentials by their own."""
    [result] = api.build([api.load(project.recipe(name=unique(), checks=CHECKS, **keys))])
    assert result.report, result.error
    found = {}
    for each in result.report.findings:
        found.setdefault(each.verdict, []).extend([each.subject] * (each.kind in ("credential", "accept")))
    return result.report.passed, {verdict: sorted(subjects) for verdict, subjects in found.items() if subjects}


@pytest.fixture
def checkout(project):
    """A project with a password in .env and in its git remote, beside files that only look like secrets."""
    password = unique()
    project.write(".env", f"DB_PASS={password}\n")
    project.write(".env.example", "DB_PASS=hunter22\n")
    project.write(
        "ca.pem",
        run(
            "openssl",
            "req",
            "-x509",
            "-newkey",
            "ed25519",
            "-nodes",
            "-keyout",
            project.folder.parent / "ca.key",
            "-subj",
            "/CN=a",
        ),
    )
    git(project.folder, "init", "-q")
    git(project.folder, "remote", "add", "origin", f"https://me:{password}@git.corp/app.git")
    return password


@pytest.mark.store
def test_a_copied_checkout_fails_until_its_secrets_are_left_out(project, engine, tiny, checkout, builder):
    name = project.recipe(name=unique(), base=tiny, steps=[{"copy": {"local": "../..", "to": "/app"}}], checks=CHECKS)
    ran = project.run("build", name, code=1)
    assert ("/app/.env\n" in ran.out, "/app/.git/config\n" in ran.out, "example" in ran.out) == (True, True, False)
    assert (checkout in ran.out + ran.err, engine.find(f"imgkit/{name}")) == (False, None)
    project.write(".dockerignore", ".env\n.git\n")
    assert "credential" not in project.run("build", name).out


def test_nightly_pushes_no_such_image(project, tiny, checkout, registry):
    project.recipe(base=tiny, steps=[{"copy": {"local": "../..", "to": "/app"}}], checks=CHECKS)
    assert "/app/.env" in project.run("nightly", "app", "--to", f"{registry.host}/team", code=1).out
    assert registry.tags("team/app") == []


def test_a_file_that_the_recipe_names_or_accepts_is_no_fault(project, tiny, checkout):
    steps = [
        {"copy": {"local": "../../.env", "to": "/srv/settings.env"}},
        {"copy": {"local": "../../.git", "to": "/a/.git"}},
    ]
    assert verified(project, base=tiny, steps=steps) == (False, {"failed": ["/a/.git/config"]})
    accept = [{"rule": "credential", "subject": "/a/.git/*", "why": "The login can only read."}]
    assert verified(project, base=tiny, steps=steps, accept=accept) == (True, {"accepted": ["/a/.git/config"]})


def test_an_embedded_file_is_named_and_one_of_an_embedded_folder_is_not(project, tiny):
    files = {"tls/server.key": run("openssl", "genpkey", "-algorithm", "ed25519")}
    steps = [{"file": {"from": "tls/server.key", "to": "/one/"}}, {"file": {"from": "tls", "to": "/all"}}]
    assert verified(project, base=tiny, steps=steps, files=files) == (False, {"failed": ["/all/server.key"]})


@pytest.mark.store
def test_what_a_users_dockerfile_copies_and_deletes_again_still_fails(project, tiny, checkout):
    dockerfile = "../../Dockerfile"
    project.write("Dockerfile", f"FROM {tiny}\nCOPY . /app\nRUN rm -r /app/.env /app/.git\n")
    assert verified(project, dockerfile=dockerfile) == (False, {"failed": ["/app/.env", "/app/.git/config"]})
    project.write("Dockerfile", f"FROM {tiny} AS all\nCOPY . /app\nFROM {tiny}\nCOPY --from=all /app/ca.pem /\n")
    assert verified(project, dockerfile=dockerfile) == (True, {})
    project.write("Dockerfile", f"FROM {tiny}\nCOPY .env /app/renamed.env\n")
    assert verified(project, dockerfile=dockerfile) == (True, {})


def test_a_secret_that_a_step_writes_into_any_file_fails(project, tiny, monkeypatch):
    monkeypatch.setenv("TOKEN", unique() + "1")
    monkeypatch.setenv("REGION", "us-east-1")
    secrets = {name: {"env": name.upper()} for name in ("token", "region")}
    script = f"cd /run/secrets; cp region /region; cat /bin/busybox token > /program # {unique()}"
    steps = [{"run": script, "secrets": list(secrets)}]
    assert verified(project, base=tiny, secrets=secrets, steps=steps) == (False, {"failed": ["/program"]})


def test_a_secret_that_a_cached_step_wrote_is_found_when_the_secret_has_changed(project, tiny, monkeypatch):
    name, leaks = unique(), {"run": f"cp /run/secrets/token /kept # {unique()}", "secrets": ["token"]}

    def passes(*steps):
        monkeypatch.setenv("TOKEN", unique() + "1")
        recipe = project.load(name=name, base=tiny, secrets={"token": {"env": "TOKEN"}}, steps=list(steps))
        return api.build([recipe])[0].report.passed

    assert [passes(leaks), passes(leaks, {"run": "true"}), passes({"run": "echo mended > /kept"})] == [
        False,
        False,
        True,
    ]


@pytest.mark.store
def test_a_credential_in_env_or_in_the_history_fails_unless_it_is_the_bases(project, tiny):
    token, password, dockerfile = "hf_" + "a1B2c3D4e5" * 4, unique() + "1", "../../Dockerfile"
    project.write("Dockerfile", f"FROM {tiny}\nENV HF_TOKEN={token} DB_PASSWORD=postgres\nRUN echo password=hunter22\n")
    assert verified(project, dockerfile=dockerfile) == (False, {"failed": ["HF_TOKEN"]})
    keys = {"args": {"DB_PASS": password}, "env": {"ADMIN_PASSWORD": unique() + "1"}, "steps": [{"run": "true"}]}
    assert verified(project, base=tiny, **keys) == (False, {"failed": ["history"], "note": ["ADMIN_PASSWORD"]})
    docker("tag", make(project.folder, base=tiny, **keys), vendors := f"vendor/{unique()}")
    assert verified(project, base=vendors, steps=[{"run": "true"}]) == (True, {})
    docker("rmi", vendors)


def test_a_credential_of_the_target_below_fails_unless_that_accepts_it(project, tiny, checkout):
    keys = {"name": unique(), "base": tiny, "steps": [{"copy": {"local": "../..", "to": "/app"}}]}
    project.write(".dockerignore", ".git\nrecipes\n")
    api.build([parent := project.load(**keys)], api.BuildOptions(verify=False))
    assert verified(project, base=parent.tag) == (False, {"failed": ["/app/.env"]})
    project.recipe(**keys, accept=[{"rule": "credential", "subject": "/app/.env", "why": "It is public."}])
    assert verified(project, base=parent.tag) == (True, {})


@pytest.mark.store
@pytest.mark.slow
def test_the_base_is_not_read_and_no_layer_is_read_twice(project, python, checkout, monkeypatch):
    made = make(project.folder, base=python, steps=[{"copy": {"local": "../..", "to": "/app"}}])
    docker("tag", made, base := f"vendor/{unique()}")
    passes, scan = [], credential_scan.scan
    monkeypatch.setattr(credential_scan, "scan", lambda *given, **more: passes.append(1) or scan(*given, **more))
    monkeypatch.setattr(Engine, "save", lambda *_: pytest.fail("the whole image was exported"))
    steps = [{"run": f"echo {unique()} > /a"}]
    assert verified(project, base=base, steps=steps) == (True, {})
    assert len(passes) == 2, "the step's layer, and the manifest's"
    passes.clear()
    assert (verified(project, base=base, steps=[*steps, {"run": "touch /b"}]), len(passes)) == ((True, {}), 2)


@pytest.mark.store
def test_in_a_large_image_a_login_is_found_among_the_code_that_is_not_sent(project, python, checkout, monkeypatch):
    monkeypatch.setattr(Container, "export_folder", lambda *_: pytest.fail("all of the layer was sent"))
    paths = ["/app/.env", "/opt/site-packages/own/.env"]
    steps = [{"copy": {"local": "../..", "to": path.removesuffix("/.env")}} for path in paths]
    project.write(".dockerignore", ".git\n")
    assert verified(project, base=python, steps=steps) == (False, {"failed": paths})


@pytest.mark.older_store
def test_an_engine_that_cannot_mount_its_layers_exports_them(project, engine, tiny, checkout, monkeypatch):
    inspect = type(engine.api).inspect_image

    def elsewhere(api, name):
        facts = inspect(api, name)
        facts["GraphDriver"]["Data"] = facts["GraphDriver"]["Data"] and facts["GraphDriver"]["Data"] | {
            "UpperDir": "/absent"
        }
        return facts

    monkeypatch.setattr(type(engine.api), "inspect_image", elsewhere)
    steps = [{"copy": {"local": "../..", "to": "/app"}}]
    assert verified(project, base=tiny, steps=steps) == (False, {"failed": ["/app/.env", "/app/.git/config"]})


@pytest.mark.slow
def test_real_packages_with_keys_in_them_are_no_fault(project, python):
    packages = ["cryptography", "paramiko", "boto3", "requests", "certifi", "tornado", "future"]
    steps = [
        {"apt": ["ssl-cert", "openssh-server"]},
        {"pip": packages},
        {"pip": {"packages": ["gevent", "moto"], "no_deps": True, "options": ["--target=/opt/more"]}},
        {"run": "cd /opt; pip download --no-deps --no-binary paramiko paramiko; tar xf paramiko-*.tar.gz"},
    ]
    name = project.recipe(name=unique(), base=python, steps=steps, checks=CHECKS)
    [result] = api.build([api.load(name)])
    found = [(each.verdict, each.subject) for each in result.report.findings if each.kind == "credential"]
    assert [(verdict, subject.split("/")[1]) for verdict, subject in found] == [("note", "etc"), ("note", "opt")]
    keys = docker(
        "run", "--rm", "--network=none", result.image, "grep", "-rlI", "BEGIN.* PRIVATE KEY", "/opt/more", "/usr/local"
    )
    assert len(keys.split()) > 5
