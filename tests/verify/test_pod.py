"""`try --pod`, `fit --pod` and `runs_on` with a pod, in real containers."""

import pytest
import yaml
from support.images import docker, make, unique
from support.pods import deployment, job, mounting, service, thing, written

from imgkit import api
from imgkit.engine.container import Container, ContainerSettings, Security
from imgkit.vendors import builtin
from imgkit.vendors.hardware import Attachment
from imgkit.verify.fingerprint import checks_hash
from imgkit.verify.trial import probes

LOCKED = {"readOnlyRootFilesystem": True, "runAsUser": 10001, "capabilities": {"drop": ["ALL"]}}
SETUP = "mkdir -p /app /var/lib/app; echo 'cat /app/page' > /app/run.sh; echo ok > /app/page"
SETUP += "; echo app:x:7:7::/: > /etc/passwd"


@pytest.fixture(scope="module")
def image(tiny, workshop):
    keys = {"user": "app", "env": {"APP_PORT": "8000"}, "cmd": ["sh", "/app/run.sh"]}
    return make(workshop, base=tiny, steps=[{"run": SETUP}], **keys)


@pytest.fixture(scope="module")
def saved(image, workshop):
    docker("save", "-o", workshop / "pod.tar", image)
    return str(workshop / "pod.tar")


@pytest.fixture
def under(image, tmp_path):
    return lambda *documents, **keys: api.try_image(image, pod=written(tmp_path, *documents), **keys)


@pytest.fixture
def fit(saved, tmp_path):
    def judged(*documents):
        found = api.fit(saved, pod=written(tmp_path, *documents))
        return [(each.verdict, each.kind, each.subject) for each in found.reasons]

    return judged


def shell(text):
    return {"command": ["sh", "-ec", text]}


def test_it_is_started_as_the_kubelet_would(under):
    script = """
        test "$(id -u) $(id -G)" = "10001 5 9" -a "$PWD $(hostname)" = "/own app-trial" -a $(GREETING) = hello
        grep -q 'CapBnd:.0*$' /proc/self/status; grep -q 'NoNewPrivs:.1' /proc/self/status
        test "$(cat /etc/app/key) $(cat /app/page)" = "secret hello"; test -f /app/run.sh
        df -k /dev/shm | grep -q 65536; touch /own/file; ! touch /etc/app/more 2>/dev/null; ! touch /tmp/a 2>/dev/null
    """
    volumes = [
        {"name": "work"},
        {"name": "key", "secret": {"secretName": "app", "defaultMode": 0o400}},
        {"name": "page", "configMap": {"name": "app"}},
    ]
    mounts = [
        {"name": "work", "mountPath": "/own"},
        {"name": "key", "mountPath": "/etc/app"},
        {"name": "page", "mountPath": "/app/page", "subPath": "GREETING"},
    ]
    workload = job(
        {"volumes": volumes, "securityContext": {"fsGroup": 9, "runAsGroup": 5}},
        **shell(script),
        workingDir="/own",
        volumeMounts=mounts,
        envFrom=[{"configMapRef": {"name": "app"}}],
        securityContext=LOCKED | {"allowPrivilegeEscalation": False},
    )
    trial = under(
        workload, thing("ConfigMap", data={"GREETING": "hello"}), thing("Secret", stringData={"key": "secret"})
    )
    assert (trial.outcome, trial.warnings) == ("ran", ()), trial


def test_every_folder_that_needs_a_volume_is_listed_and_the_yaml_cures_it(under):
    writes = shell("mkdir -p /var/lib/app/db; echo > /tmp/lock; rm /tmp/lock; mkdir -p /app/.cache/a; cat /app/page")
    trial = under(job(**writes, securityContext=LOCKED))
    assert (trial.outcome, trial.writes) == ("failed", ("/app/.cache", "/tmp", "/var/lib/app")), trial
    patch = yaml.safe_load(trial.patch)
    assert under(
        job({"volumes": patch["volumes"]}, **writes, securityContext=LOCKED, volumeMounts=patch["volumeMounts"])
    ).finished
    beside = under(job(**shell("echo > /app/server.log"), securityContext={"runAsUser": 10001}))
    assert ("/app/server.log beside the image's files" in beside.supply, beside.patch) == (True, ""), beside


def test_run_as_non_root_refuses_a_name(under, fit):
    named, numbered = (job(securityContext={"runAsNonRoot": True, **more}) for more in ({}, {"runAsUser": 7}))
    assert "the image's user is the name app" in under(named).cause
    assert (fit(named), fit(numbered)) == ([("will-not-run", "run-as-non-root", "job/app/main")], [])
    on_openshift = under(
        job(**shell('test "$(id -un) $(id -g)" = "$(id -u) 0"')), thing("Route", version="route.openshift.io/v1")
    )
    assert on_openshift.outcome == "ran", on_openshift


def test_a_mount_that_hides_the_images_files(under, fit):
    hiding, beside = (job(**mounting(path, emptyDir={})) for path in ("/app", "/app/data"))
    trial = under(hiding)
    assert (trial.outcome, "the emptyDir own hides" in trial.supply) == ("failed", True), trial
    assert (fit(hiding), fit(beside)) == ([("will-not-run", "mount-hides", "/app/run.sh")], [])


def test_a_script_from_a_config_map_needs_its_mode(fit):
    script = thing("ConfigMap", data={"go": "#!/bin/sh\n"})
    plain, marked = (
        job(command=["/s/go"], **mounting("/s", configMap={"name": "app", **more}))
        for more in ({}, {"defaultMode": 0o755})
    )
    assert (fit(plain, script), fit(marked, script)) == ([("will-not-run", "entrypoint", "/s/go")], [])
    assert fit(job(command=["/s/go"])) == [("will-not-run", "entrypoint", "/s/go")]


def test_what_imgkit_lacks_is_incomplete_and_what_the_pod_lacks_fails(under, tmp_path):
    uses = shell(': "$${TOKEN:?}"; cat /models/config.json; echo > /models/lock')
    secret = [{"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "hub", "key": "token"}}}]
    workload = job(**uses, env=secret, **mounting("/models", persistentVolumeClaim={"claimName": "weights"}))
    trial = under(workload)
    assert (trial.outcome, "-v PATH:/models" in trial.supply, "-e TOKEN=VALUE" in trial.supply) == (
        "incomplete",
        True,
        True,
    )
    (tmp_path / "model").mkdir()
    (tmp_path / "model/config.json").write_text("{}")
    assert under(workload, env={"TOKEN": "t"}, mounts=[f"{tmp_path}/model:/models"]).outcome == "ran"
    assert not (tmp_path / "model/lock").exists()
    assert under(job(**uses)).supply == "The pod does not set TOKEN."
    assert under(job(**uses), env={"TOKEN": "t"}).supply == "The pod mounts nothing at /models."
    token = shell("cat /var/run/secrets/kubernetes.io/serviceaccount/token")
    assert [under(job({"automountServiceAccountToken": each}, **token)).outcome for each in (True, False)] == [
        "incomplete",
        "failed",
    ]


def test_a_deployment_is_not_meant_to_exit(under):
    assert "again and again" in under(deployment()).warnings[0]
    assert under(deployment(command=["sh"])).cause == "its command has nothing to run"


def test_a_service_that_overwrites_a_variable(under, fit):
    reads = shell("test $APP_PORT -gt 0")
    assert "The Service app sets APP_PORT" in under(job(**reads), service("app")).supply
    assert fit(job(**reads), service("app")) == [("will-not-run", "service-link", "APP_PORT")]
    assert fit(job({"enableServiceLinks": False}, **reads), service("app")) == []


def test_memory_and_shared_memory_are_the_pods(under):
    fills = shell("dd if=/dev/zero of=/dev/shm/a bs=1M count=70")
    trial = under(job(**fills))
    assert (trial.outcome, "medium: Memory" in trial.patch) == ("failed", True), trial
    assert under(job(**fills, **mounting("/dev/shm", emptyDir={"medium": "Memory"}))).outcome == "ran"
    limited = under(
        job(**shell("dd if=/dev/zero of=/dev/null bs=200M count=1"), resources={"limits": {"memory": "32Mi"}})
    )
    assert (limited.outcome, "memory limit" in limited.supply) == ("failed", True), limited


def test_a_platforms_ipc_does_not_hide_a_pods_limit(engine, image):
    platform = Attachment(builtin()["rocm"].run, (), (), (), ())
    settings = ContainerSettings(attachment=platform, shared_memory=1 << 26, security=Security())
    with Container(engine, engine.find(image), ["df", "-k", "/dev/shm"], settings) as container:
        container.start()
        assert "65536" in container.finish(30)[1]


def http(port=8000, path="/page"):
    return {"httpGet": {"port": port, "path": path}}


@pytest.mark.parametrize(
    ("address", "probe", "outcome", "words"),
    [
        ("8000", http("web"), "ran", "its readinessProbe, GET /page on port 8000, passed"),
        ("8000", {"exec": {"command": ["cat", "/app/page"]}}, "ran", "passed"),
        ("8000", http(8080), "failed", "the command listens on"),
        ("8000", http(path="/healthz"), "failed", "it gets 404"),
        ("127.0.0.1:8000", {"tcpSocket": {"port": 8000}}, "failed", "0.0.0.0"),
        ("8000", {"exec": {"command": ["curl", "localhost"]}}, "failed", "curl"),
    ],
)
def test_the_probes_say_when_it_is_ready(under, monkeypatch, address, probe, outcome, words):
    monkeypatch.setattr(probes, "_SETTLED_SECONDS", 0.3)
    ports = [{"name": "web", "containerPort": 8000}]
    trial = under(deployment(command=["httpd", "-f", "-h", "/app", "-p", address], ports=ports, readinessProbe=probe))
    assert (trial.outcome, words in trial.text) == (outcome, True), trial


def test_fit_tells_a_probes_program_and_port(fit):
    def probed(probe):
        return fit(deployment(command=["echo", "--port", "8000"], livenessProbe=probe))

    assert probed({"exec": {"command": ["sh", "-c", "curl localhost"]}}) == [("will-not-run", "probe", "curl")]
    assert probed(http(8080)) == probed(http("web")) == [("will-not-run", "probe", "the livenessProbe")]
    assert probed(http()) == []


def test_the_commands_read_a_pod_from_stdin_and_fit_needs_no_engine(project, image, registry, tmp_path):
    file = written(tmp_path, job(**mounting("/app", emptyDir={})))
    with file.open() as piped:
        assert project.run("try", image, "--pod", "-", "--json", stdin=piped, code=1).json["outcome"] == "failed"
    pushed, away = registry.publish(image, "pod:1"), {"DOCKER_HOST": "unix:///nonexistent"}
    assert "is hidden by the emptyDir own" in project.run("fit", pushed, "--pod", file, env=away, code=1).out


def test_runs_on_starts_the_image_under_each_entrys_limits(project, image):
    def recipe(*documents):
        (project.folder / "k8s").mkdir(exist_ok=True)
        written(project.folder / "k8s", *documents)
        hosts = [
            {"pod": "../../k8s/pod.yaml"},
            {"read_only": True},
            {"read_only": True, "tmpfs": ["/tmp"], "shm": "64MiB"},
        ]
        return api.load(project.recipe(name=name, base=image, user="0", cmd=["touch", "/tmp/a"], runs_on=hosts))

    name = unique()
    sound, locked = checks_hash(recipe(job())), recipe(job(securityContext=LOCKED))
    assert sound != checks_hash(locked) and api.show(locked)["runs_on"][0] == {"pod": "../../k8s/pod.yaml"}
    [built] = api.build([locked])
    found = {each.name: each for each in built.report.results if each.kind == "runs_on"}
    assert {key: each.status for key, each in found.items()} == {
        "runs on job/app/main": "failed",
        "runs on a read-only root": "failed",
        "runs on a read-only root, tmpfs /tmp, shm 64MiB": "passed",
    }
    assert "mountPath: /tmp" in found["runs on job/app/main"].output and not built.tags
