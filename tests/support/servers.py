"""Servers on loopback: Debian's docker-registry, a proxy that can make it misbehave, and git's daemon."""

import base64
import contextlib
import http.client
import json
import socket
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import requests

from imgkit.engine.client import Engine
from imgkit.registry.reference import Reference
from support.project import commit, program, run, until

USER, PASSWORD = "builder", "open sesame:1"
_ACCEPT = ", ".join(
    f"application/vnd.{kind}+json"
    for kind in ("docker.distribution.manifest.v2", "oci.image.manifest.v1", "oci.image.index.v1")
)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Registry:
    """`in_memory` is quicker, and forgets everything when it stops."""

    def __init__(self, folder, protected=False, in_memory=False):
        self.host = f"127.0.0.1:{free_port()}"
        self._folder, self._auth = folder, (USER, PASSWORD) if protected else None
        storage = {"inmemory": {}} if in_memory else {"filesystem": {"rootdirectory": str(folder / "data")}}
        config = {"version": "0.1", "storage": storage | {"delete": {"enabled": True}}, "http": {"addr": self.host}}
        config["log"] = {"level": "error", "accesslog": {"disabled": True}}
        if protected:
            (folder / "passwords").write_text(run(program("htpasswd"), "-Bbn", USER, PASSWORD))
            config["auth"] = {"htpasswd": {"realm": "test", "path": str(folder / "passwords")}}
        (folder / "config.yml").write_text(json.dumps(config))
        self.start()

    def start(self):
        argv = [program("docker-registry"), "serve", self._folder / "config.yml"]
        self._process = subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        until(self._answers)

    def _answers(self):
        with contextlib.suppress(requests.ConnectionError):
            return self.ask("GET", "").ok

    def stop(self):
        self._process.kill()
        self._process.wait()

    def ask(self, method, path, headers=None, **options):
        headers = {"Accept": _ACCEPT, **(headers or {})}
        return requests.request(method, f"http://{self.host}/v2/{path}", headers=headers, auth=self._auth, **options)

    def digest(self, repository, tag):
        return self.ask("HEAD", f"{repository}/manifests/{tag}").headers.get("Docker-Content-Digest")

    def tags(self, repository):
        """Without those under which evidence is listed."""
        listed = self.ask("GET", f"{repository}/tags/list").json().get("tags") or []
        return sorted(tag for tag in listed if not tag.startswith("sha256-"))

    def publish(self, image, name):
        run("docker", "tag", image, f"{self.host}/{name}")
        Engine().push(Reference.parse(f"{self.host}/{name}"))  # `docker push` cannot tell Podman to use plain HTTP
        run("docker", "rmi", "--no-prune", f"{self.host}/{name}")
        return f"{self.host}/{name}"


def log_in(docker_config, host, password=PASSWORD, **more):
    pair = base64.b64encode(f"{USER}:{password}".encode()).decode()
    (docker_config / "config.json").write_text(json.dumps({"auths": {host: {"auth": pair}}, **more}))


@contextlib.contextmanager
def serving(handler, context=None):
    """A server on loopback, as host:port. With `context` it speaks TLS."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.handle_error = lambda *_: None
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def handle(self):
        # Clients try TLS first, and a real registry answers that at once.
        if type(self.connection) is socket.socket and self.connection.recv(1, socket.MSG_PEEK) == b"\x16":
            self.connection.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")
            self.connection.recv(1 << 16)
        else:
            super().handle()

    def reply(self, status, body=b"", headers=()):
        self.send_response(status)
        for name, value in {"Content-Length": str(len(body)), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)
        return True

    def body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        data = b""
        while size := int(self.rfile.readline(), 16):
            data += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return data


def proxy(registry, *intercepts, context=None):
    """Passes each request on to the registry, unless an `intercept(request)` says that it has dealt with it.

    `request.passed()` asks the registry, and gives the status, body and headers that `request.reply` takes.
    """

    class Passing(Handler):
        def forward(self):
            self.data = self.body()
            if not any(intercept(self) for intercept in intercepts):
                self.reply(*self.passed())

        def passed(self):
            connection = http.client.HTTPConnection(registry.host)
            headers = {name: value for name, value in self.headers.items() if name != "Transfer-Encoding"}
            connection.request(self.command, self.path, self.data, headers | {"X-Forwarded-Proto": scheme})
            answer = connection.getresponse()
            kept = {name: value for name, value in answer.getheaders() if name != "Transfer-Encoding"}
            return answer.status, answer.read(), kept

        do_GET = do_HEAD = do_PUT = do_POST = do_PATCH = forward

    scheme = "https" if context else "http"
    return serving(Passing, context)


@pytest.fixture
def registry(tmp_path_factory, docker_config):
    started = Registry(tmp_path_factory.mktemp("registry"))
    yield started
    started.stop()


@pytest.fixture
def protected_registry(tmp_path_factory, docker_config):
    started = Registry(tmp_path_factory.mktemp("registry"), protected=True)
    log_in(docker_config, started.host)
    yield started
    started.stop()


@pytest.fixture
def git_server(tmp_path):
    """A repository's folder, and its URL."""
    folder, port = tmp_path / "git" / "upstream", free_port()
    folder.mkdir(parents=True)
    commit(folder)
    url = f"git://127.0.0.1:{port}/upstream"
    daemon = run("git", "--exec-path").strip() + "/git-daemon"
    with subprocess.Popen(
        [daemon, "--listen=127.0.0.1", f"--port={port}", "--export-all", f"--base-path={folder.parent}"]
    ) as child:
        until(lambda: not run("git", "ls-remote", url, check=False).returncode)
        yield folder, url
        child.terminate()
