"""A step's user, folder and cache, uv, apt repositories, and the keys that only the finished image has."""

import hashlib
import io
import json
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler

import pytest
from support.images import docker, inside, make, unique
from support.project import program, run
from support.servers import Handler, serving

from imgkit import api

ADD_USER = {"run": "useradd --create-home --uid 1234 app"}


def build(project, **keys):
    return api.build([project.load(name=unique(), **keys)])[0]


def built(project, **keys):
    result = build(project, **keys)
    assert not result.error, result.error
    return result.image


def wheel(name, version, requires=""):
    data, info = io.BytesIO(), f"{name}-{version}.dist-info"
    with zipfile.ZipFile(data, "w") as zipped:
        zipped.writestr(f"{name}.py", f"VERSION = {version}\n")
        needs = f"Requires-Dist: {requires}\n" if requires else ""
        zipped.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}")
        zipped.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        zipped.writestr(f"{info}/RECORD", "".join(f"{each},,\n" for each in [*zipped.namelist(), f"{info}/RECORD"]))
    return f"{name}-{version}-py3-none-any.whl", data.getvalue()


@pytest.fixture(scope="module")
def index():
    """Each of /site, /extra and /other is an index with packages of its own."""
    wheels = {
        "site": dict([wheel("core", 1), wheel("core", 2), wheel("addon", 1, "core>=2")]),
        "extra": dict([wheel("spare", 1)]),
        "other": dict([wheel("core", 3)]),
    }

    class Index(Handler):
        def do_GET(self):
            _, which, name, file = self.path.split("/")
            own = {each: data for each, data in wheels[which].items() if each.startswith(f"{name}-")}
            page = "".join(f'<a href="{each}">{each}</a>' for each in own).encode()
            self.reply(200 if own else 404, own.get(file, page), {} if file else {"Content-Type": "text/html"})

        def do_HEAD(self):
            self.reply(405)

    with serving(Index) as host:
        yield f"http://{host}"


@pytest.fixture
def site(project, monkeypatch):
    monkeypatch.setenv("IMGKIT_SITE", str(project.folder / "site.yaml"))
    return lambda **keys: project.write("site.yaml", json.dumps({"network": "host", **keys}))


def test_the_image_has_its_healthcheck_volumes_and_stop_signal(project, tiny, builder):
    test = 'test -d "/models/$NAME" \\'
    healthcheck = {"run": test, "interval": "1m30s", "start_period": "5s", "retries": 2}
    keys = {"healthcheck": healthcheck, "volumes": ["/models", "/my data"], "stop_signal": "SIGINT"}
    image = make(project.folder, base=tiny, **keys)
    config = json.loads(docker("inspect", image))[0]["Config"]
    assert (config["StopSignal"], set(config["Volumes"])) == ("SIGINT", {"/models", "/my data"})
    wanted = {"Test": ["CMD", "/bin/sh", "-c", test], "Interval": 90e9, "StartPeriod": 5e9, "Retries": 2}
    assert config["Healthcheck"] == wanted
    turned_off = make(project.folder, base=image, healthcheck="none")
    assert json.loads(docker("inspect", turned_off))[0]["Config"]["Healthcheck"]["Test"] == ["NONE"]


def test_a_steps_user_and_folder_are_its_own_and_it_is_still_recorded(project, python, builder):
    edit = {"name": "edit", "root": "/srv/my app", "file": "a.txt", "find": "old", "replace": "new"}
    steps = [
        ADD_USER,
        {"run": "echo $(id -un) $HOME $PWD > who", "user": "app", "workdir": "/srv/my app"},
        {"file": {"from": "a.txt", "to": "/srv/my app/"}, "user": "app"},
        {"patch": edit, "user": "1234"},
        {"run": "echo $(id -un) $PWD > /after"},
    ]
    result = build(project, base=python, steps=steps, files={"a.txt": "old\n"})
    assert [(each.name, each.outcome) for each in result.report.patches] == [("edit", "applied")], result.error
    assert result.report.passed
    script = "cd '/srv/my app'; cat who /after a.txt; stat -c %U a.txt; find /usr/share/imgkit ! -user root"
    assert inside(result.image, "sh", "-c", script) == "app /home/app /srv/my app\nroot /\nnew\napp\n"


def test_hold_sees_what_a_user_installs_under_its_home(project, python, builder, site, index):
    site(pip_index=f"{index}/site")
    keys = {"base": python, "user": "app", "hold": ["core"]}
    built(project, **keys, steps=[ADD_USER, {"pip": ["core==1"], "user": "app"}, {"run": "true"}])
    hidden = build(project, **keys, steps=[ADD_USER, {"pip": ["core==1"]}, {"pip": ["addon"], "user": "app"}])
    assert "step 'pip addon' failed" in hidden.error and "(constraint) core==1" in hidden.error


def test_a_users_step_reads_its_secret(project, python, engine, monkeypatch, docker_config):
    monkeypatch.setenv("TOKEN", "hunter22")
    step = {"run": f'test "$TOKEN" = hunter$((11 * 2)) # {unique()}', "secrets": ["token"], "user": "nobody"}
    built(project, base=python, secrets={"token": {"env": "TOKEN", "as": "TOKEN"}}, steps=[step])


def test_a_cache_outlives_the_step_where_it_can_and_stays_out_of_the_image(project, tiny, builder):
    folder, user = f"/var/{unique()}/cache", "1234:1234"
    fill = {"run": f"touch {folder}/a {folder}/.b", "cache": [folder], "user": user}
    look = {"run": f"ls {folder} > /tmp/seen", "cache": [folder], "user": user}
    recorded = {"file": {"from": "recipe.yaml", "to": "/tmp/"}, "user": user}
    image = built(project, base=tiny, steps=[{"run": "chmod 1777 /tmp"}, fill, look, recorded])
    seen = inside(image, "sh", "-c", f"cat /tmp/seen; ls -A {folder} 2> /dev/null || true")
    assert seen == ("a\n" if builder == "buildkit" else "")


def test_a_cache_folder_keeps_the_files_that_the_image_had(project, tiny, builder):
    image = built(project, base=tiny, steps=[{"run": "mkdir /c; touch /c/own"}, {"run": "true", "cache": ["/c"]}])
    assert inside(image, "ls", "/c") == "own\n"


def test_uv_is_fetched_for_the_step_and_stays_out_of_the_image(project, python):
    image = built(project, base=python, steps=[{"pip": {"packages": ["six==1.17.0"], "installer": "uv"}}])
    script = "cat /usr/local/lib/python3*/dist-packages/six-*/INSTALLER; ls -A /tmp; command -v uv || true"
    assert inside(image, "sh", "-c", script).strip() == "uv"


@pytest.mark.parametrize("user", ["app", "1234"])
def test_uv_runs_as_another_user(project, with_uv, user):
    pip = {"packages": ["six==1.17.0"], "installer": "uv", "options": ["--target=/home/app/lib"]}
    image = built(project, base=with_uv, steps=[ADD_USER, {"pip": pip, "user": user}])
    assert inside(image, "stat", "-c", "%u", "/home/app/lib/six.py") == "1234\n"


def test_uv_takes_its_indexes_from_the_site_the_image_and_the_step(project, with_uv, builder, site, index):
    site(pip_index=f"{index}/site")
    steps = [
        {"run": f"printf '[global]\\nextra_index_url =\\n  {index}/extra\\n' > /etc/pip.conf"},
        {"pip": {"packages": ["addon", "spare"], "installer": "uv"}},
        {"run": "python3 -m venv --without-pip /opt/env"},
        {"env": {"PATH": "/opt/env/bin:$PATH"}},
        {"pip": {"packages": ["core"], "installer": "uv", "index": f"{index}/other"}},
    ]
    script = "for python in /usr/bin/python3 python3; do $python -c 'import core; print(core.VERSION)'; done"
    assert inside(built(project, base=with_uv, steps=steps), "sh", "-c", script) == "2\n3\n"


def test_uv_may_not_change_a_held_package(project, with_uv, site, index):
    site(pip_index=f"{index}/site")
    steps = [{"pip": {"packages": [name], "installer": "uv"}} for name in ("core==1", "addon")]
    assert "keeps the installer to core==1" in build(project, base=with_uv, hold=["core"], steps=steps).error


@pytest.fixture(scope="module")
def apt_repository(tmp_path_factory):
    """A signed repository with the package `greeting`, flat and as the suite `stable`. Its folder and its URL."""
    top = tmp_path_factory.mktemp("apt")
    (top / "deb/DEBIAN").mkdir(parents=True)
    (top / "deb/greeting").write_text("hello\n")
    control = "Package: greeting\nVersion: 1\nArchitecture: all\nMaintainer: tests\nDescription: a file\n"
    (top / "deb/DEBIAN/control").write_text(control)
    run(program("dpkg-deb"), "--build", "--root-owner-group", top / "deb", top / "greeting.deb")
    (top / "keys").mkdir(0o700)
    gpg = partial(run, program("gpg"), "--homedir", top / "keys", "--batch", "--passphrase=")
    for name in ("right", "wrong"):
        gpg("--quick-generate-key", name, "ed25519", "sign", "never")
        gpg("--output", top / f"{name}.gpg", "--export", name)
        gpg("--output", top / f"{name}.asc", "--armor", "--export", name)
    deb = (top / "greeting.deb").read_bytes()
    packages = f"{control}Filename: ./greeting.deb\nSize: {len(deb)}\nSHA256: {hashlib.sha256(deb).hexdigest()}\n"
    arch = run("dpkg", "--print-architecture").strip()
    for folder, path in ((top, "Packages"), (top / "dists/stable", f"main/binary-{arch}/Packages")):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(packages)
        listed = f"SHA256:\n {hashlib.sha256(packages.encode()).hexdigest()} {len(packages)} {path}\n"
        release = f"Date: Sat, 01 Jan 2022 00:00:00 UTC\n{listed}"
        gpg("--local-user", "right", "--output", folder / "InRelease", "--clearsign", input=release)
    run("gpgconf", "--homedir", top / "keys", "--kill", "all")
    with serving(partial(type("Files", (Handler, SimpleHTTPRequestHandler), {}), directory=top)) as host:
        yield top, f"http://{host}"


def with_repository(project, debian, files=None, **repository):
    alone = {"run": "rm -f /etc/apt/sources.list /etc/apt/sources.list.d/*"}
    steps = [alone, {"apt": {"packages": ["greeting"], "repositories": [repository]}}]
    return build(project, base=debian, steps=steps, files=files, checks=[{"file": {"path": "/greeting"}}])


def test_apt_installs_from_a_repository_only_with_its_key(project, debian, site, apt_repository):
    top, url = apt_repository
    site()
    files = {"right.asc": (top / "right.asc").read_text().replace("\n", "\r\n").encode("utf-16")}
    files["wrong.gpg"] = (top / "wrong.gpg").read_bytes()
    assert with_repository(project, debian, files, url=url, suite="stable", key="right.asc").error == ""
    assert "is not signed" in with_repository(project, debian, files, url=url, suite="stable", key="wrong.gpg").error


def test_a_repositorys_key_is_downloaded_by_its_hash_and_the_sites_mirror_counts(project, debian, site, apt_repository):
    top, url = apt_repository
    site(apt_mirrors={"http://127.0.0.1:1": url})
    keys = {"url": "http://127.0.0.1:1", "key_sha256": hashlib.sha256((top / "right.gpg").read_bytes()).hexdigest()}
    assert with_repository(project, debian, **keys, key_url=f"{url}/right.gpg").error == ""
    assert "Hash Sum mismatch" in with_repository(project, debian, **keys, key_url=f"{url}/wrong.gpg").error
