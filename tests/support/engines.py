"""More engines, for tests that need two or that stop one."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest

from imgkit.engine.client import Engine
from support.offline import CLOSED, through
from support.project import program, run, until

_FLAGS = ["--iptables=false", "--ip-masq=false", "--ip-forward=false", "--bridge=none"]


class PrivateEngine:
    """By default it has the image store of the engine under test. With `disk`, on a file system of that size."""

    def __init__(self, disk=None, containerd=None, proxy=CLOSED, settings=()):
        program("dockerd")
        if os.geteuid() or "IMGKIT_NEWER_ENGINE" not in os.environ:
            pytest.skip("only root on Debian can start another engine")
        self._variables = {**os.environ, **through(proxy)}
        settings = {"containerd-namespace": uuid.uuid4().hex, **dict(settings)}
        if Engine().has_containerd_store() if containerd is None else containerd:
            self._variables["PATH"] = f"{os.environ['IMGKIT_NEWER_ENGINE']}:{os.environ['PATH']}"
            settings["features"] = {"containerd-snapshotter": True}
        self.folder = Path(tempfile.mkdtemp(prefix="imgkit-engine."))
        self.host = f"unix://{self.folder}/docker.sock"
        self.env = {"DOCKER_HOST": self.host}
        self.disk = self.folder / "data"
        self.disk.mkdir()
        (self.folder / "daemon.json").write_text(json.dumps(settings))
        if disk:
            run("mount", "-t", "tmpfs", "-o", f"size={disk}", "tmpfs", self.disk)
        self.start()

    def start(self):
        places = {"config-file": "daemon.json", "data-root": "data", "exec-root": "exec", "pidfile": "pid"}
        argv = [
            "dockerd",
            *_FLAGS,
            "-H",
            self.host,
            *(f"--{flag}={self.folder / name}" for flag, name in places.items()),
        ]
        with open(self.folder / "log", "ab") as log:
            self.process = subprocess.Popen(argv, env=self._variables, stdout=log, stderr=log, start_new_session=True)
        until(lambda: self.process.poll() is not None or not self.docker("version", check=False).returncode)
        assert self.process.poll() is None, (self.folder / "log").read_text()[-2000:]

    def docker(self, *arguments, **options):
        return run("docker", "-H", self.host, *arguments, **options)

    def receive(self, image):
        """Copies an image from the engine under test."""
        run("docker", "save", "-o", self.folder / "image.tar", image)
        self.docker("load", "-i", self.folder / "image.tar")

    def crash(self):
        self.process.send_signal(signal.SIGKILL)
        self.process.wait()
        for name in ("pid", "exec/containerd/containerd.pid"):
            (self.folder / name).unlink(missing_ok=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is not None:
            self.start()  # so that it ends what it left running
        self.process.terminate()
        self.process.wait()
        mounts = [line.split()[1] for line in Path("/proc/mounts").read_text().splitlines()]
        for mount in sorted((each for each in mounts if each.startswith(f"{self.folder}/")), reverse=True):
            run("umount", "-l", mount, check=False)
        shutil.rmtree(self.folder, ignore_errors=True)


@pytest.fixture(scope="session")
def second_engine(engine):
    """It has the other image store."""
    with PrivateEngine(containerd=not engine.has_containerd_store()) as started:
        yield started


def configure_docker(folder):
    """An empty Docker configuration, with the buildx plugin if it is on the PATH."""
    (folder / "cli-plugins").mkdir(parents=True)
    if plugin := shutil.which("docker-buildx"):
        (folder / "cli-plugins" / "docker-buildx").symlink_to(plugin)
    (folder / "config.json").write_text("{}")  # without one, docker-py reads the user's
    return folder


@pytest.fixture
def docker_config(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_CONFIG", str(folder := configure_docker(tmp_path / "docker-config")))
    return folder


@pytest.fixture
def second_context(second_engine, docker_config):
    run("docker", "context", "create", "second", "--docker", f"host={second_engine.host}")
    return "second"
