"""Which registries are believed, and how Docker Hub is spared.

Loopback is trusted without a certificate, so the registry has another name here, known only to the test's proxy.
"""

import contextlib
import http.client
import socket
import ssl
import threading
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from support import dialects
from support.engines import PrivateEngine
from support.offline import through
from support.project import run
from support.releasing import digest
from support.servers import Handler, log_in, proxy, serving

from imgkit import api
from imgkit.lock.upstream import Upstream
from imgkit.registry.client import Registries
from imgkit.registry.reference import Reference
from imgkit.registry.tls import EngineSettings

NAME, HUB = "registry.test", "registry-1.docker.io"


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    """Each certificate is its own authority."""
    folder = tmp_path_factory.mktemp("certificates")
    for name in ("server", "client", "stranger"):
        files = ("-keyout", folder / f"{name}.key", "-out", folder / f"{name}.cert")
        names = ("-subj", f"/CN={name}", "-addext", f"subjectAltName=DNS:{NAME},DNS:{HUB}")
        run("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", *files, *names)
    return folder


@pytest.fixture
def tls(pairs):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pairs / "server.cert", pairs / "server.key")
    return context


@pytest.fixture
def install(pairs, docker_config):
    """Copies one of those files into Docker's certs.d."""

    def copy(source, name, host=NAME):
        (folder := docker_config / "certs.d" / host).mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes((pairs / source).read_bytes())

    return copy


@pytest.fixture
def network(desk, monkeypatch):
    """Maps each NAME:PORT to a server on loopback. No other name leads anywhere."""
    servers, resolve = {}, socket.getaddrinfo

    def pump(source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    class Forwarding(Handler):
        def do_CONNECT(self):
            if self.path not in servers:
                self.reply(502)
                return
            with socket.create_connection(servers[self.path].split(":")) as inner:
                self.reply(200)
                (sending := threading.Thread(target=pump, args=(self.connection, inner), daemon=True)).start()
                pump(inner, self.connection)
                sending.join()

        def forward(self):
            url = urlsplit(self.path)
            if server := servers.get(f"{url.hostname}:{url.port or 80}"):
                inner = http.client.HTTPConnection(server)
                inner.request(self.command, self.path.split(url.netloc, 1)[1], self.body(), dict(self.headers))
                answer = inner.getresponse()
                kept = {name: value for name, value in answer.getheaders() if name != "Transfer-Encoding"}
                self.reply(answer.status, answer.read(), kept)

        do_GET = do_HEAD = do_PUT = do_POST = forward

    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest, **more: resolve("127.0.0.1", *rest, **more))
    monkeypatch.setenv("DOCKER_HOST", "unix:///none")
    with serving(Forwarding) as host:
        for name, value in through(f"http://{host}").items():
            monkeypatch.setenv(name, value)
        yield servers


@pytest.fixture
def secure(desk, network, tls):
    with proxy(desk.registry, context=tls) as network[f"{NAME}:443"]:
        yield


def is_reached(desk):
    name = desk.image(NAME)
    return [row.digest for row in api.releases(name.partition("@")[0]).nightlies] == [digest(name)]


def complaint(desk):
    with pytest.raises(api.ReleaseError) as raised:
        is_reached(desk)
    return str(raised.value)


def test_an_unknown_authority_is_refused_and_plain_http_is_not_tried(desk, network, secure, install):
    install("server.cert", "ca.crt", host="other.test")
    with proxy(desk.registry, log := dialects.Log()) as network[f"{NAME}:80"]:
        said = complaint(desk)
    assert "self-signed certificate" in said
    assert f"/etc/docker/certs.d/{NAME}/ca.crt" in said
    assert log == []


def test_every_authority_in_certs_d_counts(desk, secure, install):
    for source, name in (("stranger", "a"), ("server", "b"), ("client", "c")):
        install(f"{source}.cert", f"{name}.crt")
    assert is_reached(desk)


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
def test_the_hosts_authorities_count_beside_those_in_certs_d(desk, secure, install, pairs, monkeypatch, variable):
    install("stranger.cert", "ca.crt")
    assert "no secure connection" in complaint(desk)
    monkeypatch.setenv(variable, str(pairs / "server.cert"))
    assert is_reached(desk)


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3], ids=["1.2", "1.3"])
def test_each_client_certificate_is_offered(desk, tls, secure, install, pairs, version):
    tls.verify_mode, tls.maximum_version = ssl.CERT_REQUIRED, version
    tls.load_verify_locations(pairs / "client.cert")
    install("server.cert", "ca.crt")
    assert "If it wants a client certificate" in complaint(desk)
    for source, name in (("stranger", "a"), ("client", "b")):
        install(f"{source}.cert", f"{name}.cert")
        install(f"{source}.key", f"{name}.key")
    assert is_reached(desk)


def test_a_file_in_certs_d_that_cannot_be_used_is_named(desk, secure, install):
    install("server.key", "ca.crt")
    assert f"{NAME}/ca.crt cannot be used" in complaint(desk)
    install("server.cert", "ca.cert")
    assert "ca.cert has no ca.key beside it" in complaint(desk)


@pytest.mark.parametrize("port", [80, 443])
def test_an_insecure_registry_needs_no_certificate(desk, network, tls, monkeypatch, port):
    with proxy(desk.registry, context=tls if port == 443 else None) as network[f"{NAME}:{port}"]:
        monkeypatch.setenv("IMGKIT_INSECURE_REGISTRIES", "other.test")
        assert NAME in complaint(desk)
        monkeypatch.setenv("IMGKIT_INSECURE_REGISTRIES", f"other.test,{NAME}")
        assert is_reached(desk)


def test_plain_http_on_a_port_is_explained(desk, network):
    network[f"{NAME}:5000"] = desk.registry.host
    with pytest.raises(api.ReleaseError, match="If it speaks plain HTTP"):
        api.releases(f"{NAME}:5000/app")


def test_an_insecure_network_holds_only_its_own_addresses(desk, network):
    network[f"{NAME}:80"], image = desk.registry.host, Reference.parse(desk.image(NAME))
    assert Registries(lambda: EngineSettings(insecure_networks=("127.0.0.0/8",))).digest(image) == image.digest
    with pytest.raises(api.ReleaseError, match=NAME):
        Registries(lambda: EngineSettings(insecure_networks=("127.1.0.0/16",))).digest(image)


@pytest.fixture
def hub(desk, network, tls, pairs, monkeypatch):
    """What the stand-in for Docker Hub was asked."""
    monkeypatch.setenv("SSL_CERT_FILE", str(pairs / "server.cert"))
    with proxy(desk.registry, log := dialects.Log(), context=tls) as network[f"{HUB}:443"]:
        yield log


def test_a_real_engines_insecure_registries_and_mirrors_are_used(desk, network, hub, monkeypatch):
    base = desk.image("docker.io", "1", "base")
    network[f"{NAME}:80"] = desk.registry.host
    with proxy(desk.registry, mirrored := dialects.Log()) as mirror:
        settings = {"insecure-registries": [NAME], "registry-mirrors": [f"http://{mirror}"]}
        with PrivateEngine(containerd=False, settings=settings) as engine:
            monkeypatch.setenv("DOCKER_HOST", engine.host)
            desk.check(desk.CHECKS, f"{desk.prefix}/base:1")
            api.lock([desk.recipe])
            desk.release(desk.verified(NAME), "1.0")
            api.fit(f"{NAME}/{desk.prefix}/app:1.0", progress=desk)
    assert [note for note in desk.notes if "so the image is read" in note] == []
    assert digest(base) in Path("images/app/lock.json").read_text()
    assert (bool(mirrored), hub) == (True, [])


@pytest.mark.parametrize("status", [404, 401, 500, None])
def test_docker_hub_is_asked_for_what_its_mirror_does_not_give(desk, hub, status):
    base = desk.image("docker.io", "1", "base")
    with proxy(desk.registry, lambda request: not status or request.reply(status)) as mirror:
        upstream = Upstream(Registries(lambda: EngineSettings(mirrors=(f"http://{mirror}",))))
        assert upstream.digest(f"{desk.prefix}/base:1") == digest(base)
    assert hub == [("HEAD", f"{desk.prefix}/base", "manifests", "1")]


def test_a_mirror_gets_neither_a_release_nor_the_login_for_docker_hub(desk, hub, docker_config):
    def intercept(request):
        given.append(request.headers["Authorization"])
        return request.reply(401, headers={"WWW-Authenticate": "Basic"})

    given, image = [], Reference.parse(desk.image("docker.io"))
    log_in(docker_config, "https://index.docker.io/v1/")
    with proxy(desk.registry, intercept) as mirror:
        registries = Registries(lambda: EngineSettings(mirrors=(f"http://{mirror}",)))
        registries.set_tag(image.tagged("1.0"), registries.manifest(image))
        assert given == []
        assert registries.pulling().digest(image.tagged("1.0")) == image.digest
    assert set(given) == {None}


def test_a_plan_pulls_no_manifest_of_a_base(desk, hub):
    desk.image("docker.io", "1", "base")
    desk.check(desk.CHECKS, f"{desk.prefix}/base:1")
    [decision] = api.plan([desk.recipe], f"{desk.registry.host}/{desk.prefix}")
    assert (decision.reasons, hub) == (("it was never built",), [("HEAD", f"{desk.prefix}/base", "manifests", "1")])


def test_a_release_fetches_its_image_once_and_reads_its_tags_back_by_head(desk):
    name = desk.verified(desk.registry.host)
    with proxy(desk.registry, log := dialects.Log()) as host:
        desk.release(name.replace(desk.registry.host, host), "1.0", "latest")
    asked = [(method, version) for method, _, kind, version in log if kind == "manifests"]
    assert asked.count(("GET", digest(name))) == 1
    assert {method for method, version in asked[asked.index(("PUT", "1.0")) :] if version in ("1.0", "latest")} == {
        "PUT",
        "HEAD",
    }
