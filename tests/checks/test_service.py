"""Real servers, each fault beside its sound twin. test_service_verdicts.py has the verdicts that need no engine."""

import json
import os
import signal
from pathlib import Path

import pytest
from support.images import docker, inside, make, observed, results, unique
from support.project import Project, finish, until
from support.stopping import stopping

from imgkit.util.files import state_folder

UVICORN = ["python3", "-m", "uvicorn", "app:app"]
OPEN = [*UVICORN, "--host", "0.0.0.0"]
TOKEN = "a-token-that-no-report-may-show"
SEEN = (
    '"pid": 1, "uid": 1000, "cwd": "/srv", "greeting": "hello", "interfaces": ."lo"., "tmp": ."1777", "model.txt"., '
    '"device": false, "got": {"n": 1, "text": "1"}'
)
SOUND = {
    "ready": "/warm",
    "files": [{"from": "model.txt", "to": "/tmp/"}],
    "requests": [
        {"path": "/", "json": {"n": 1, "text": "1"}, "body": SEEN},
        {"path": "/loading", "status": 503},
        {"path": "/endless", "body": "more"},
    ],
}

# A service, the keys beside it, and what it must observe if it is to fail.
CASES = {
    "sound": (SOUND, {"env": {"GREETING": "hello"}}, None),
    "exec in a shell, on its own name, as another user": (
        {
            "args": ["sh", "-c", f"exec {' '.join(UVICORN)} --host $(hostname)"],
            "requests": [{"path": "/", "body": ": 7,"}],
        },
        {"uid": 7},
        None,
    ),
    "misspelt": ({"args": ["uvicron"]}, {}, "cannot start uvicron"),
    "exits": ({"args": [*UVICORN[:-1], "mian:app"]}, {}, "before it was ready"),
    "dies soon after it listens": (
        {
            "args": [
                "python3",
                "-c",
                "import socket, time; s = socket.create_server(('', 8000)); s.accept(); time.sleep(1); exit(5)",
            ]
        },
        {},
        "exited with code 5 after it was ready",
    ),
    "a file over a folder": ({"files": [{"from": "model.txt", "to": "/srv"}]}, {}, "files cannot be put"),
    "crashes": ({"requests": ["/crash", "/"]}, {}, "(killed by SIGSEGV) after it was ready"),
    "loopback": ({"args": UVICORN, "ready": "/"}, {}, "listens on 127.0.0.1 only"),
    "another port": ({"port": 80}, {"timeout": 8}, "another port: 0.0.0.0:8000"),
    "never ready": ({"ready": "/loading"}, {"timeout": 8}, "last: 503"),
    "shell": (
        {"args": ["sh", "-c", " ".join(OPEN) + "; true"], "ready": "/", "stops_within": 1},
        {},
        "PID 1 (sh) ignores",
    ),
    "noisy": ({"requests": ["/noise"]}, {}, "500 with"),
}


def derived(base, *instructions):
    """With what a recipe cannot say."""
    tag = f"imgkit/{unique()}"
    text = "\n".join([f"FROM {base}", *instructions])
    docker("build", "-q", "-t", tag, "-", input=text, env={**os.environ, "DOCKER_BUILDKIT": "0"})
    return tag


def verify(project, image, checks, *flags, **keys):
    listed = [{"service": service, "name": name, **beside} for name, (service, beside, *_) in checks.items()]
    name = project.recipe(name=unique(), base=image, checks=listed, files={"model.txt": "a model"}, **keys)
    ran = project.run("verify", name, "--image", image, "--json", *flags, code=None)
    assert ran.code in (0, 1), ran.err
    found = results(ran.json)
    return {name: found[name] for name in checks}


@pytest.fixture(scope="module")
def server(python, workshop):
    return make(
        workshop,
        base=python,
        steps=[{"pip": ["uvicorn"]}, {"file": {"from": "app.py", "to": "/srv/"}}, {"run": "rm -rf /tmp/* /tmp/.[!.]*"}],
        files={"app.py": (Path(__file__).parent / "service/app.py").read_bytes()},
        env={"API_TOKEN": TOKEN},
        user="1000",
        workdir="/srv",
        expose=[8000],
        cmd=OPEN,
    )


@pytest.fixture(scope="module")
def verdicts(server, workshop):
    return verify(Project(workshop), server, CASES)


@pytest.mark.parametrize("case", CASES)
def test_a_fault_of_a_uvicorn_app_is_named(verdicts, case):
    result, expected = verdicts[case], CASES[case][2]
    assert result["status"] == ("failed" if expected else "passed"), result
    assert expected in observed(result) if expected else not observed(result)


def test_the_log_is_shown_on_failure_only_cut_and_without_secrets(verdicts):
    assert 'Could not import module "mian"' in verdicts["exits"]["output"]
    assert not verdicts["sound"]["output"]
    log = verdicts["noisy"]["output"]
    assert "the token is" in log and TOKEN not in log and len(log) <= 4000


@pytest.mark.slow
def test_the_images_stop_signal_and_healthcheck_are_used_without_waiting_for_the_interval(project, tiny):
    script = "trap 'exit 0' USR1; httpd -p 80; (sleep 3; touch /tmp/late) & while :; do sleep 0.1; done"
    image = derived(
        tiny,
        "STOPSIGNAL SIGUSR1",
        'HEALTHCHECK --interval=1h --start-period=5s --retries=1 CMD eval "$HEALTH"',
        f"CMD {json.dumps(['sh', '-c', script])}",
    )
    commands = {"late": "test -e /tmp/late", "sick": "echo unwell; false", "no curl": "curl localhost"}
    found = verify(project, image, {name: (80, {"env": {"HEALTH": run}}) for name, run in commands.items()})
    assert found["late"]["status"] == "passed", found["late"]
    assert {"HEALTHCHECK": "passes", "stops": "within 10 s of SIGUSR1"}.items() <= {
        (each["subject"], each["expected"]) for each in found["late"]["comparisons"]
    }
    assert "exit code 1, with unwell" in observed(found["sick"])
    assert "lacks a program" in observed(found["no curl"])


@pytest.mark.store
def test_an_image_of_one_program_needs_no_shell(project, tiny):
    steps = [{"copy": {"stage": "tiny", "from": "/bin/busybox", "to": "/httpd"}}]
    stages = {"tiny": {"base": tiny}}
    image = make(project.folder, base="scratch", stages=stages, steps=steps, entrypoint=["/httpd", "-f"], user="1000")
    page = {"files": [{"from": "model.txt", "to": "/www/"}], "requests": [{"path": "/model.txt", "body": "^a model$"}]}
    checks = {"page": ({"args": ["-h", "/www", "-p", "8080"], "port": 8080, "stops_within": 0.5, **page}, {})}
    found = verify(project, image, checks | {"no port": ({}, {})})
    # Busybox has no handler for SIGTERM.
    assert [(each["subject"], each["ok"]) for each in found["page"]["comparisons"]][1:] == [
        ("ready", True),
        ("GET /model.txt", True),
        ("GET /model.txt body", True),
        ("stops", False),
    ]
    assert "PID 1 (httpd) ignores the stop signal SIGTERM" in observed(found["page"])
    assert "name a `port`" in observed(found["no port"])


def test_a_device_service_gets_the_devices_and_never_the_hosts_network(project, server):
    run = {"devices": ["/dev/loop-control"], "network": "host"}
    project.write("platforms/acme.yaml", json.dumps({"run": run}))
    checks = {
        str(device): (
            {"requests": [{"path": "/", "body": f'."lo"., .*"device": {str(device).lower()}'}]},
            {"device": device},
        )
        for device in (True, False)
    }
    found = verify(project, server, checks, "--device", platform="acme")
    assert [observed(result) for result in found.values()] == ["", ""]


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_an_interrupted_or_killed_run_leaves_no_container(project, tiny, number, code):
    word = unique()
    name = project.recipe(base=tiny, checks=[{"service": {"args": ["sh", "-c", f": {word}; sleep 600"], "port": 80}}])
    child = project.start("verify", name, "--image", tiny, start_new_session=True)
    until(lambda: word in docker("ps", "--no-trunc"))
    os.killpg(child.pid, number)
    finish(child, code)
    until(lambda: word not in docker("ps", "--all", "--no-trunc"), 0 if number == signal.SIGINT else 30)


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("point", ["output", "attach", "signal"])
def test_a_run_that_is_stopped_at_any_stage_leaves_no_verdict_and_no_container(project, engine, tiny, point, number):
    args = ["sh", "-c", f": {(name := unique())}; trap 'exit 0' TERM; httpd -p 80; while :; do sleep 0.1; done"]
    project.recipe(name=name, base=tiny, checks=[{"service": {"args": args, "port": 80, "ready": "/bin/sh"}}])
    child = stopping(f"imgkit.engine.agent_container:AgentContainer.{point}", 0, "build", name, number=number)
    finish(child, 130 if number == signal.SIGINT else -number)
    until(lambda: name not in docker("ps", "--all", "--no-trunc"), 0 if number == signal.SIGINT else 30)
    assert (engine.find(f"imgkit/{name}"), list(state_folder().glob("reports/*/*.json"))) == (None, [])
    project.run("build", name)


@pytest.mark.large
def test_a_slow_answer_and_ipv6_are_told_apart(project, server):
    """Large for its waits, and since it needs a kernel with IPv6."""
    checks = {
        "hang": ({"requests": ["/hang", "/"]}, {"timeout": 8}),
        "drip": ({"requests": ["/drip"]}, {"timeout": 8}),
        "loopback": ({"args": [*UVICORN, "--host", "::1"], "requests": ["/"]}, {}),
        "only": ({"args": [*UVICORN, "--host", "::"], "requests": ["/"]}, {"timeout": 10}),
    }
    found = verify(project, server, checks)
    assert "no answer came" in observed(found["hang"]) and "1 more could not be sent" in observed(found["hang"])
    assert "200, and then the body did not end" in observed(found["drip"])
    has_ipv6 = bool(inside(server, "cat", "/proc/net/if_inet6"))  # Docker 20.10 turns it off
    assert ("it listens on ::1 only" if has_ipv6 else "before it was ready") in observed(found["loopback"])
    assert "IPv6 only" in observed(found["only"])
    assert found["only"]["status"] == ("passed" if has_ipv6 else "failed")
