"""Secrets and a site's settings reach the steps that need them, and nothing else."""

import base64
import functools
import gzip
import io
import ssl
import tarfile
import zipfile
from pathlib import Path

import pytest
from support.images import docker, inside, unique
from support.project import run
from support.servers import Handler, serving


@pytest.fixture(autouse=True)
def _buildkit(engine, docker_config):
    if engine.is_podman:
        pytest.skip("secrets need BuildKit")


@pytest.fixture
def site(project, monkeypatch):
    monkeypatch.setenv("IMGKIT_SITE", str(project.folder / "site.yaml"))
    return lambda text="": project.write("site.yaml", "network: host\n" + text)


def private_index(password, folder=""):
    """Serves one wheel, to those who know the password."""
    wheel = io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as zipped:
        zipped.writestr("private.py", "")
        zipped.writestr("private-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: private\nVersion: 1\n")
        zipped.writestr("private-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        zipped.writestr("private-1.dist-info/RECORD", "")

    class Index(Handler):
        def do_GET(self):
            if (
                password
                and self.headers["Authorization"] != "Basic " + base64.b64encode(f"me:{password}".encode()).decode()
            ):
                return self.reply(401)
            if self.path.endswith(".whl"):
                return self.reply(200, wheel.getvalue())
            return self.reply(
                200, f'<a href="{folder}/private-1-py3-none-any.whl">a</a>'.encode(), {"Content-Type": "text/html"}
            )

    return Index


def traces(project, image, ran):
    """Every layer, the history, the logs, the reports and all that was printed."""
    docker("save", "-o", "image.tar", image)
    with tarfile.open("image.tar") as tar:
        for member in filter(tarfile.TarInfo.isfile, tar):
            data = tar.extractfile(member).read()
            yield gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    Path("image.tar").unlink()
    yield (docker("history", "--no-trunc", image) + ran.out + ran.err).encode()
    kept = [*project.folder.glob("report.*"), *(project.folder.parent / "state").rglob("*")]
    kept = [path for path in kept if path.is_file()]
    assert {".log", ".json", ".html"} <= {path.suffix for path in kept}
    yield from (path.read_bytes() for path in kept)


BUILD = ("build", "app", "--json", "--report", "report.json", "--html", "report.html")


def test_a_secret_that_the_build_used_is_nowhere(project, python, site):
    site()
    password, token, marker = unique(), unique(), unique()
    project.write("token", token + "\n")
    project.recipe(
        base=python,
        secrets={"index": {"env": "MY_INDEX", "as": "PIP_INDEX_URL"}, "token": {"file": "../../token"}},
        steps=[
            {"run": f"echo {unique()} > /new", "why": "So that the cache has none of the steps below."},
            {"pip": ["private"], "secrets": ["index"]},
            {"run": "set -x; cat /run/secrets/token; sha256sum < /run/secrets/token > /used", "secrets": ["token"]},
            {"run": f'test ! -e /run/secrets/token; test -z "$PIP_INDEX_URL"; echo {marker} | tr a-z A-Z > /seen'},
        ],
        checks=[{"package": "private"}, {"command": "env; grep " + run("sha256sum", "token")[:64] + " /used"}],
    )
    assert "MY_INDEX is not set" in project.run(*BUILD, code=2).err
    with serving(private_index(password)) as host:
        env = {"MY_INDEX": f"http://me:{password}@{host}/simple"}
        assert "needs BuildKit" in project.run(*BUILD, "--builder", "classic", env=env, code=2).err
        ran = project.run(*BUILD, env=env)
    assert "| ****\n" in ran.err
    wanted = (password, token, marker.upper())
    found = {text for data in traces(project, ran.json[0]["image"], ran) for text in wanted if text.encode() in data}
    assert found == {marker.upper()}  # which shows that the search reaches into the layers


def test_a_token_in_the_path_of_a_secret_index_is_not_in_what_pip_prints(project, python, site):
    site()
    token, secrets = unique(), {"index": {"env": "MY_INDEX", "as": "PIP_INDEX_URL"}}
    steps = [{"run": f"echo {unique()} > /new"}, {"pip": ["private"], "secrets": ["index"]}]
    project.recipe(base=python, secrets=secrets, steps=steps)
    with serving(private_index("", f"/{token}/files")) as host:
        ran = project.run("build", "app", "--no-verify", "--json", env={"MY_INDEX": f"http://{host}/{token}/simple"})
    said = ran.err + Path(ran.json[0]["log"]).read_text()
    assert (said.count("Downloading http://"), token in said) == (2, False)


def test_a_failure_names_the_step_and_not_its_secret(project, tiny, site):
    site()
    steps = [{"run": "true"}, {"run": 'echo "bad $TOKEN"; exit 3', "secrets": ["token"], "name": "log in"}]
    project.recipe(base=tiny, secrets={"token": {"env": "TOKEN", "as": "TOKEN"}}, steps=steps)
    ran = project.run("build", "app", env={"TOKEN": "hunter22"}, code=4)
    assert "step 'log in' failed: exit code 3\n  | bad ****\n" in ran.err


@pytest.mark.slow
def test_a_sites_index_and_ca_bundle_need_no_recipe_edited_and_stay_out_of_the_image(project, python, site):
    subject = ("-subj", "/CN=test", "-addext", "subjectAltName=DNS:localhost")
    run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", "key.pem", "-out", "ca.pem", *subject)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("ca.pem", "key.pem")
    project.recipe(base=python, steps=[{"pip": {"packages": ["private"], "options": ["--retries=0"]}}])
    with serving(private_index(None), context) as address:
        host = address.replace("127.0.0.1", "localhost")
        site(f"pip_index: https://{host}/simple")
        assert "set `ca_bundle`" in project.run(*BUILD, code=4).err
        site(f"pip_index: https://{host}/simple\nca_bundle: ca.pem")
        ran = project.run(*BUILD)
    line = Path("ca.pem").read_bytes().splitlines()[5]
    assert not any(line in data for data in traces(project, ran.json[0]["image"], ran))
    assert host not in inside(ran.json[0]["image"], "env")


def test_a_sites_proxy_reaches_steps_and_not_the_history(project, tiny, site, builder):
    site("https_proxy: http://127.0.0.1:9")
    project.recipe(base=tiny, steps=[{"run": f"echo $HTTPS_PROXY > /a # {unique()}"}])
    image = project.run("build", "app", "--json").json[0]["image"]
    assert inside(image, "cat", "/a") == "http://127.0.0.1:9\n"
    assert "127.0.0.1:9" not in docker("history", "--no-trunc", image) + inside(image, "env")


def test_apt_asks_the_sites_mirror(project, debian, site, builder):
    asked = []

    class Mirror(Handler):
        def do_GET(self):
            asked.append(self.path)
            self.reply(404)

    sources = functools.partial(
        inside, debian, "sh", "-c", "cat /etc/apt/sources.list /etc/apt/sources.list.d/* || true"
    )
    hosts = {"/".join(word.split("/")[:3]) for word in sources().split() if "://" in word}
    with serving(Mirror) as host:
        site("apt_mirrors:\n" + "".join(f"  {each}: http://{host}/mirror\n" for each in hosts))
        project.run("build", project.recipe(base=debian, steps=[{"apt": ["hello"]}]), code=4)
    assert any(path.startswith("/mirror/") and path.endswith("/InRelease") for path in asked)


def test_an_optional_secret_may_be_absent(project, tiny, site):
    site()
    step = {"run": f'test -z "$TOKEN"; test ! -s /run/secrets/token # {unique()}', "secrets": ["token"]}
    secrets = {"token": {"env": "NO_SUCH_VARIABLE", "as": "TOKEN", "optional": True}}
    project.run("build", project.recipe(base=tiny, secrets=secrets, steps=[step]))


def test_doctor_fails_a_recipe_whose_secrets_cannot_be_given(project, tiny, site):
    site()
    project.recipe(base=tiny, secrets={"token": {"env": "TOKEN"}}, steps=[{"run": "true", "secrets": ["token"]}])
    assert "TOKEN is not set" in project.run("doctor", "app", code=1).out
    assert "needs BuildKit" in project.run("doctor", "app", env={"TOKEN": "a", "IMGKIT_BUILDER": "classic"}, code=1).out
    assert "app has token" in project.run("doctor", "app", env={"TOKEN": "a"}).out


def test_what_a_check_prints_is_redacted_as_a_builds_output_is(project, tiny, site):
    site()
    token, password = unique(), unique()
    steps = [
        {
            "run": f"cp /run/secrets/token /token; cp /run/secrets/index /index # {unique()}",
            "secrets": ["token", "index"],
        }
    ]
    checks = [{"command": "cat /token; false"}, {"command": {"run": "cat /index", "stdout": "bob:t"}}]
    checks += [{"file": {"path": "/index", "contains": "wanted"}}]
    project.recipe(
        base=tiny, secrets={"token": {"env": "TOKEN"}, "index": {"env": "INDEX"}}, steps=steps, checks=checks
    )
    given = {"TOKEN": token, "INDEX": f"https://bob:{password}@host/simple"}
    built = project.run(*BUILD, "--junit", "report.xml", env=given, code=1)
    again = project.run("verify", "app", "--image", built.json[0]["image"], env={"TOKEN": token}, code=1)
    kept = [*project.folder.glob("report.*"), *(project.folder.parent / "state").rglob("*.json")]
    texts = [built.out, built.err, again.out, *(path.read_text() for path in kept)]
    statuses = [each["status"] for each in built.json[0]["report"]["results"] if each["kind"] != "trial"]
    assert statuses == ["failed", "passed", "failed", "failed"]
    assert "https://****@host" in again.out
    assert not [text for text in texts if token in text or password in text]
