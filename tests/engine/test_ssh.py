"""An engine behind a real sshd on loopback."""

import getpass
import os
import shlex
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from support.images import docker, unique
from support.project import finish, program, run, until
from support.servers import free_port

pytestmark = pytest.mark.store


@pytest.fixture
def remote(engine, tmp_path, monkeypatch):
    """The URL of the engine under test. The `ssh` on the PATH has this test's keys, and none of the user's."""
    port = free_port()
    for key in ("host", "user"):
        run(program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / key)
    (tmp_path / "known").write_text(f"[127.0.0.1]:{port} {(tmp_path / 'host.pub').read_text()}")
    (tmp_path / "sshd.conf").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {tmp_path}/host\nAuthorizedKeysFile {tmp_path}/user.pub\n"
        "StrictModes no\nPidFile none\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n"
        f"SetEnv DOCKER_HOST={os.environ['DOCKER_HOST']} HOME={tmp_path} PATH={Path(shutil.which('docker')).parent}\n"
    )
    ssh = [program("ssh"), "-F", "none", "-i", tmp_path / "user", "-o", f"UserKnownHostsFile={tmp_path}/known"]
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/ssh").write_text(f'#!/bin/sh\nexec {shlex.join(map(str, ssh))} -o BatchMode=yes "$@"\n')
    (tmp_path / "bin/ssh").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    Path("/run/sshd").mkdir(exist_ok=True)

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([program("sshd"), "-D", "-f", tmp_path / "sshd.conf"]) as server:
        until(listens)
        yield f"ssh://{getpass.getuser()}@127.0.0.1:{port}"
        server.terminate()


def test_it_builds_verifies_and_is_interrupted(project, tiny, remote, docker_config):
    docker("context", "create", "far", "--docker", f"host={remote}")
    gate = f"sleep 600.{int(unique()[1:], 16)}"
    checks = [{"file": "/a"}, {"command": {"run": "${{ command }}", "stdout": "hello"}}]
    server = ["sh", "-c", "trap exit TERM; httpd -h /; while :; do sleep 0.1; done"]
    checks.append({"service": {"args": server, "port": 80, "requests": [{"path": "/a", "body": "hello"}]}})
    name = project.recipe(
        base=tiny, vars={"command": "cat /a"}, steps=[{"run": f"echo hello {unique()} > /a"}], checks=checks
    )
    assert "5 passed" in project.run("build", name, env={"DOCKER_HOST": remote}).out

    child = project.start("verify", name, "--context", "far", "--set", f"command={gate}", start_new_session=True)
    until(lambda: gate in run("ps", "-e", "-o", "args=").splitlines())
    os.killpg(child.pid, signal.SIGINT)  # as a terminal sends it, to ssh too
    finish(child, 130)
    assert f":{child.pid}\n" not in docker("ps", "-a", "--format", '{{.Label "imgkit.temporary"}}')


def test_a_refused_login_is_named(project, remote):
    said = project.run("doctor", env={"DOCKER_HOST": remote.replace(getpass.getuser(), "nobody")}, code=3).out
    assert "Permission denied" in said
