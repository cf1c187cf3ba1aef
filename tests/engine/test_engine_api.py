"""Docker from API 1.53, with and without the endpoints that it deprecates."""

import contextlib
import hashlib
import os
import socket
import ssl
import threading

import pytest
from support.fronts import Front
from support.images import inside, unique
from support.offline import through
from support.project import run
from support.servers import Handler, serving

from imgkit.engine.buildkit import control
from imgkit.engine.client import Engine


def recipe(project, tiny, **keys):
    return project.recipe(name=unique(), base=tiny, steps=[{"run": f"echo {unique()} > /a"}], **keys)


def test_an_engine_without_the_old_endpoints_builds_and_verifies(project, engine, tiny):
    project.write("src/large", large := os.urandom(20_000_000))
    steps = [
        {"copy": {"local": "../../src", "to": "/app"}},
        {"run": "wc -c < /run/secrets/token > /count", "secrets": ["token"]},
    ]
    checks = [{"command": {"run": "cat /count", "stdout": "12"}}]
    name = project.recipe(name=unique(), base=tiny, secrets={"token": {"env": "TOKEN"}}, steps=steps, checks=checks)
    with Front("1.53", "grpc", has_old_endpoints=False) as front:
        ran = project.run("build", name, env={"DOCKER_HOST": front.url, "TOKEN": "twelve bytes"})
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("DOCKER_HOST", front.url)
            assert Engine().find(f"imgkit/{name}").identity == engine.find(f"imgkit/{name}").identity
    assert ("deprecated" in ran.err, "classic" in ran.err, front.used) == (False, False, {"socket"})
    assert inside(f"imgkit/{name}", "sha256sum", "/app/large").startswith(hashlib.sha256(large).hexdigest())


@pytest.mark.parametrize(
    ("version", "http2", "used", "said"),
    [
        ("1.52", "grpc", {"/grpc", "/session"}, ""),
        ("1.53", "grpc", {"socket"}, ""),
        ("1.53", "none", {"/grpc", "/session"}, "so its deprecated /grpc is used"),
        ("1.53", "plain", {"/grpc", "/session"}, "the answer is HTTP 404, and not gRPC"),
    ],
)
@pytest.mark.slow
def test_the_old_endpoints_are_used_only_where_the_socket_has_no_grpc(project, tiny, version, http2, used, said):
    with Front(version, http2, has_old_endpoints=True) as front:
        ran = project.run("build", recipe(project, tiny), "--no-verify", env={"DOCKER_HOST": front.url})
    assert (front.used, said in ran.err, "deprecated" in ran.err) == (used, True, bool(said))


@pytest.mark.older_store
def test_with_no_way_to_buildkit_the_classic_builder_is_used_and_the_cause_is_named(project, tiny):
    name = recipe(project, tiny)
    with Front("1.53", "none", has_old_endpoints=False) as front:
        env = {"DOCKER_HOST": front.url}
        refused = project.run("build", name, "--builder", "buildkit", env=env, code=3)
        built = project.run("build", name, "--no-verify", env=env)
    assert "it refuses /grpc (page not found)" in refused.err + refused.out
    assert "it refuses /grpc (page not found). The classic builder is used." in built.err
    assert inside(f"imgkit/{name}", "cat", "/a")


@pytest.fixture
def tls(tmp_path, monkeypatch):
    """The server's side of a pair that is its own authority, and that the client has too."""
    files = ("-keyout", tmp_path / "key.pem", "-out", tmp_path / "cert.pem")
    names = ("-subj", "/CN=engine", "-addext", "subjectAltName=IP:127.0.0.1")
    run("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", *files, *names)
    (tmp_path / "ca.pem").symlink_to("cert.pem")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    context.load_verify_locations(tmp_path / "ca.pem")
    context.verify_mode = ssl.CERT_REQUIRED
    monkeypatch.setenv("DOCKER_CERT_PATH", str(tmp_path))
    monkeypatch.setenv("DOCKER_TLS_VERIFY", "1")
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    return context


@pytest.mark.parametrize(("offered", "used"), [("h2", {"socket"}), ("http/1.1", {"/grpc", "/session"})])
def test_over_tls_the_handshake_decides(project, tiny, tls, offered, used):
    tls.set_alpn_protocols(["http/1.1", offered])
    with Front("1.53", "grpc", has_old_endpoints=True, tls=tls) as front:
        project.run("build", recipe(project, tiny), "--no-verify", env={"DOCKER_HOST": front.url})
    assert front.used == used


def test_an_engine_over_tls_is_reached_through_the_users_proxy(engine, tls, monkeypatch):
    logins = []

    def pump(source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    class Tunnelling(Handler):
        def do_CONNECT(self):
            logins.append(self.headers["Proxy-Authorization"])
            with socket.create_connection(front.server_address) as onward:
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                threading.Thread(target=pump, args=(onward, self.connection), daemon=True).start()
                pump(self.connection, onward)

    tls.set_alpn_protocols(["http/1.1", "h2"])
    with Front("1.53", "grpc", has_old_endpoints=False, tls=tls) as front, serving(Tunnelling) as proxy:
        for name, value in (through(f"http://a:b@{proxy}") | {"no_proxy": "", "NO_PROXY": ""}).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("DOCKER_HOST", front.url)
        far = Engine()
        assert control.is_native(far)
        far.api.close()
    assert logins == ["Basic YTpi"] * 2
