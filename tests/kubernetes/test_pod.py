"""What a workload's file gives its container."""

import base64
import json
from dataclasses import replace

import pytest
import yaml
from support.pods import deployment, job, mounting, read, service, spec, thing, written

from imgkit.kubernetes import objects, pod
from imgkit.kubernetes.model import File, Lack, Probe
from imgkit.util.errors import UsageError

MIB = 1 << 20
TEMPLATE = {"spec": spec(args=["serve"])}


@pytest.mark.parametrize(
    ("kind", "own", "hostname"),
    [
        ("Pod", TEMPLATE["spec"], "app"),
        ("Deployment", {"template": TEMPLATE}, "app-trial"),
        ("DaemonSet", {"template": TEMPLATE}, "app-trial"),
        ("StatefulSet", {"template": TEMPLATE}, "app-0"),
        ("Job", {"template": TEMPLATE, "completionMode": "Indexed"}, "app-0"),
        ("CronJob", {"jobTemplate": {"spec": {"template": TEMPLATE}}}, "app-trial"),
        ("LeaderWorkerSet", {"leaderWorkerTemplate": {"workerTemplate": TEMPLATE}}, "app-0"),
        ("ServingRuntime", TEMPLATE["spec"], "app-trial"),
        ("InferenceService", {"predictor": TEMPLATE["spec"]}, "app-trial"),
    ],
)
def test_each_kind_of_workload(tmp_path, kind, own, hostname):
    found = read(tmp_path, thing("ConfigMap"), thing(kind, spec=own))
    assert (found.args, found.hostname, found.restarts) == (("serve",), hostname, not kind.endswith("Job"))


@pytest.mark.parametrize(
    "saved",
    [
        lambda each: json.dumps({"kind": "List", "items": each}, indent="\t").encode(),
        lambda each: json.dumps(each).encode("utf-16"),
        lambda each: yaml.safe_dump_all(each).replace("\n", "\r\n").encode("utf-8-sig"),
        lambda each: b"".join(f"---\n# Source: a.yaml\n\n---\n{yaml.safe_dump(own)}".encode() for own in each),
        lambda each: (
            yaml.safe_dump_all(each).replace("  name: app", "  name: old\n  name: app\n  labels: null").encode()
        ),
    ],
    ids=["list", "utf-16", "windows", "helm", "repeats"],
)
def test_a_file_as_people_keep_it_gives_the_same_pod(tmp_path, saved):
    documents = [service("app"), deployment(args=["--port", "80"], **mounting("/tmp", emptyDir={}))]
    (tmp_path / "saved").write_bytes(saved(documents))
    assert pod.of(objects.read(tmp_path / "saved"), "app") == read(tmp_path, *documents)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "pod.yaml: there is no Kubernetes object"),
        ("NAME READY\napp 1/1\n", "pod.yaml:1: .*-o yaml"),
        ("kind: Pod\n---\nkind: service\n", "pod.yaml:3: 'kind' is 'service'"),
        ("kind: Service\n", "no container is in this file, which has Service"),
        ("kind: Pod\nspec:\n\tcontainers: []\n", "pod.yaml:3: not valid YAML"),
        ("kind: Pod\nspec: {{ .Values.spec }}\n", "pod.yaml:2: .*helm template"),
        ("kind: Pod\nspec:\n  containers:\n    - args: serve\n", "pod.yaml:4: 'args' must be a list"),
        (
            "kind: Pod\nspec:\n  containers:\n    - securityContext:\n        runAsUser: app\n",
            ":5: 'runAsUser' is 'app'",
        ),
        ("kind: Pod\nspec:\n  containers:\n    - resources: {limits: {memory: 2GB}}\n", ":4: 'memory' is '2GB'"),
        ("kind: Pod\nspec:\n  containers:\n    - resources: {limits: {memory: 512m}}\n", ":4: .*a thousandth"),
        ("kind: Pod\nspec:\n  containers:\n    - volumeMounts: [{name: a, mountPath: /a}]\n", ":4: .*no such volume"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_place(tmp_path, text, words):
    (tmp_path / "pod.yaml").write_text(text)
    with pytest.raises(UsageError, match=f"(?s){words}"):
        pod.of(objects.read(tmp_path / "pod.yaml"), "app")


def test_the_container_is_the_one_with_the_image_or_else_must_be_named(tmp_path):
    workload = deployment({"initContainers": [{"name": "fetch", "image": "app"}]})
    workload["spec"]["template"]["spec"]["containers"].insert(0, {"name": "proxy", "image": "envoy"})
    assert read(tmp_path, workload, image="imgkit/app:latest").name == "deployment/app/main"
    assert read(tmp_path, workload, name="fetch").name == "deployment/app/fetch"
    assert read(tmp_path, workload, job(), name="job/app").name == "job/app/main"
    for keys, words in (
        ({"image": "other"}, "deployment/app/proxy, deployment/app/main"),
        ({"name": "mian"}, "'main'"),
    ):
        with pytest.raises(UsageError, match=words):
            read(tmp_path, workload, **keys)
    with pytest.raises(UsageError, match="2 containers may be meant"):
        read(tmp_path, workload, job())


def test_variables_are_put_together_as_the_kubelet_does(tmp_path):
    def ref(kind, name, key, **more):
        return {"valueFrom": {f"{kind}KeyRef": {"name": name, "key": key, **more}}}

    env = [
        {"name": "EARLY", "value": "$(LATE) $(CFG_A) $$(CFG_A) $(VLLM_SERVICE_PORT) $HOME $("},
        {"name": "LATE", **ref("secret", "known", "token")},
        {"name": "ABSENT", **ref("secret", "other", "token")},
        {"name": "OPTIONAL", **ref("configMap", "other", "token", optional=True)},
        {"name": "NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.labels['app']"}}},
        {"name": "MB", "valueFrom": {"resourceFieldRef": {"resource": "limits.memory", "divisor": "1Mi"}}},
    ]
    documents = (
        deployment(
            env=env,
            envFrom=[{"prefix": "CFG_", "configMapRef": {"name": "settings"}}],
            args=["$(LATE)", "$(PATH)"],
            resources={"limits": {"memory": "1G"}},
        ),
        thing("ConfigMap", "settings", data={"A": "a"}),
        thing("Secret", "known", data={"token": base64.b64encode(b"s3cret-value").decode()}),
        service("vllm"),
        service("headless", clusterIP="None"),
    )
    found = read(tmp_path, *documents)
    assert found.env["EARLY"] == "$(LATE) a $(CFG_A) 80 $HOME $("
    assert (found.args, found.env["NAME"], found.env["MB"]) == (("s3cret-value", "$(PATH)"), "app", "954")
    assert (found.lacks, found.secrets) == ((Lack("the Secret other", "ABSENT"),), ("s3cret-value",))
    assert found.env["VLLM_PORT"] == found.env["VLLM_PORT_80_TCP"] == "tcp://10.96.0.100:80"
    assert not {"OPTIONAL", "HEADLESS_PORT"} & found.env.keys()
    assert not read(tmp_path, *documents, given={"ABSENT": "x"}).lacks
    unlinked = read(tmp_path, deployment({"enableServiceLinks": False}), service("vllm"))
    assert set(unlinked.links.values()) == {"kubernetes"}
    misspelt = deployment(env=[{"name": "B", **ref("configMap", "settings", "B")}])
    assert "has no such key" in read(tmp_path, misspelt, documents[1]).fault


def test_a_command_drops_the_images_arguments_and_arguments_keep_its_entrypoint(tmp_path):
    starts = [read(tmp_path, job(**keys)).start(["e"], ["c"]) for keys in ({}, {"command": ["x"]}, {"args": ["y"]})]
    assert starts == [(["e"], ["c"]), (["x"], []), (["e"], ["y"])]


def test_the_user(tmp_path):
    pods = {"securityContext": {"runAsUser": 5, "runAsNonRoot": True, "fsGroup": 9, "readOnlyRootFilesystem": True}}
    found = read(tmp_path, deployment(pods, securityContext={"runAsUser": 7, "runAsGroup": 8}))
    assert (found.security.user("app"), found.security.groups, found.security.read_only) == ("7:8", (9,), False)
    assert "a pod's securityContext has no 'readOnlyRootFilesystem'" in found.warnings[0]
    own = replace(found.security, uid=None, gid=None)
    assert own.user("1000:1000") == "1000"
    assert [bool(own.refusal(each)) for each in ("1000:0", "app", "0:1", "")] == [False, True, True, True]
    openshift = read(tmp_path, deployment(), thing("Route", version="route.openshift.io/v1")).security
    assert openshift.uid > 10**9 and openshift.lacks("SETUID")


@pytest.mark.parametrize(
    ("keys", "size"),
    [
        ({}, 64 * MIB),
        ({"pods": {"hostIPC": True}}, None),
        (mounting("/dev/shm/", emptyDir={"medium": "Memory", "sizeLimit": "128Mi"}), 128 * MIB),
        (
            mounting("/dev/shm", emptyDir={"medium": "Memory"}) | {"resources": {"limits": {"memory": "1Gi"}}},
            1024 * MIB,
        ),
        (mounting("/dev/shm", hostPath={"path": "/dev/shm"}), None),
    ],
)
def test_shared_memory(tmp_path, keys, size):
    found = read(tmp_path, deployment(**keys))
    assert (found.shared_memory, found.volumes) == (size, ())


def test_a_config_map_gives_its_files_and_a_claim_is_lacking(tmp_path):
    settings = thing("ConfigMap", "settings", data={"a": "1", "b": "2"})
    source = {"name": "settings", "defaultMode": 0o755, "items": [{"key": "a", "path": "in/a.sh"}]}
    [whole] = read(tmp_path, job(**mounting("/etc/app", configMap=source)), settings).volumes
    [one] = read(tmp_path, job(**mounting("/a.sh", mount={"subPath": "in/a.sh"}, configMap=source)), settings).volumes
    assert (whole.files, one.files, one.read_only) == ({"in/a.sh": File(b"1", 0o755)}, {"": File(b"1", 0o755)}, True)
    claimed = read(tmp_path, job(**mounting("/models", persistentVolumeClaim={"claimName": "weights"})))
    assert claimed.lacks == (Lack("the claim weights", path="/models"),)


def test_probes_are_in_their_order_with_their_ports_and_time(tmp_path):
    workload = deployment(
        ports=[{"name": "http", "containerPort": 8000}],
        livenessProbe={"tcpSocket": {"port": "metrics"}},
        startupProbe={"httpGet": {"path": "health", "port": "http"}, "failureThreshold": 60},
    )
    assert read(tmp_path, workload).probes == (
        Probe(name="startupProbe", port=8000, path="/health", allows=600),
        Probe(name="livenessProbe", port="metrics", allows=30),
    )


def test_kserve_puts_a_service_over_its_runtime_and_a_group_tells_its_leader(tmp_path):
    runtime = thing("ClusterServingRuntime", "vllm", spec=spec(args=["--served-model-name={{.Name}}"]))
    model = {"runtime": "vllm", "name": "", "storageUri": "pvc://qwen", "args": ["--dtype=half"]}
    found = read(tmp_path, runtime, thing("InferenceService", "qwen", spec={"predictor": {"model": model}}))
    assert (found.args, found.lacks[0].path) == (("--served-model-name=qwen", "--dtype=half"), "/mnt/models")
    group = {"size": 2, "leaderTemplate": TEMPLATE, "workerTemplate": {"spec": spec(args=["$(LWS_LEADER_ADDRESS)"])}}
    file = objects.read(written(tmp_path, thing("LeaderWorkerSet", spec={"leaderWorkerTemplate": group})))
    assert "leaderworkerset/app/worker/main" in pod.of(file, "app").warnings[0]
    assert pod.of(file, "app", "worker").args == ("app-0.app.default",)
