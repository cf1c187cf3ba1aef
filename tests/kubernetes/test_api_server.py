"""imgkit's defaults, against those that a real kube-apiserver fills in."""

import json
import subprocess

import pytest
import requests
import yaml
from support import downloads
from support.pods import deployment, job, mounting, read, service, thing
from support.project import ROOT, run, until
from support.servers import free_port

pytestmark = pytest.mark.large
RESOURCES = {"Deployment": "apis/apps/v1", "Job": "apis/batch/v1"}
SHIPPED = ("recipes/cuda-vllm/deployment.yaml", "examples/chat/k8s/deployment.yaml")


@pytest.fixture(scope="module")
def submit(tmp_path_factory):
    """Gives an object as the server would store it, in a namespace that warns of what is not `restricted`."""
    tools, folder = downloads.conda("kubernetes", "kubernetes-server", "etcd") / "bin", tmp_path_factory.mktemp("k8s")
    store, peers, port = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", free_port()
    run("openssl", "genrsa", "-out", folder / "key", "2048")
    (folder / "tokens").write_text("test,test,1,system:masters\n")
    etcd = [
        tools / "etcd",
        f"--listen-client-urls={store}",
        f"--advertise-client-urls={store}",
        f"--listen-peer-urls={peers}",
    ]
    server = [tools / "kube-apiserver", f"--etcd-servers={store}", "--bind-address=127.0.0.1", f"--secure-port={port}"]
    server += [
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        "--service-cluster-ip-range=10.96.0.0/16",
    ]
    server += [
        "--service-account-key-file=key",
        "--service-account-signing-key-file=key",
        "--service-account-issuer=test",
    ]
    server += ["--cert-dir=.", "--token-auth-file=tokens"]
    children = [subprocess.Popen(each, cwd=folder, stderr=subprocess.DEVNULL) for each in (etcd, server)]

    def post(path, document):
        headers = {"Authorization": "Bearer test"}
        return requests.post(
            f"https://127.0.0.1:{port}/{path}", json=document, headers=headers, verify=folder / "apiserver.crt"
        )

    def has_namespace():
        labels = {"pod-security.kubernetes.io/warn": "restricted"}
        try:
            return post("api/v1/namespaces", {"metadata": {"name": "team", "labels": labels}}).status_code in (201, 409)
        except OSError:
            return False

    def stored(document):
        path = f"{RESOURCES.get(document['kind'], 'api/v1')}/namespaces/team/{document['kind'].lower()}s"
        reply = post(f"{path}?dryRun=All&fieldValidation=Strict", document)
        assert reply.ok, reply.text
        return reply.json(), reply.headers.get("Warning", "")

    try:
        until(has_namespace, 600)
        yield stored
    finally:
        for child in children:
            child.kill()
            child.wait()


def test_a_pod_is_read_the_same_with_the_servers_defaults(submit, tmp_path):
    probes = {
        "ports": [{"name": "http", "containerPort": 80}],
        "startupProbe": {"httpGet": {"port": "http"}},
        "livenessProbe": {"tcpSocket": {"port": 80}, "initialDelaySeconds": 5},
    }
    sizes = {"resources": {"limits": {"memory": "1.5Gi", "cpu": "0.5", "nvidia.com/gpu": 1}}}
    env = [
        {"name": "CPUS", "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu"}}},
        {"name": "PORT", "value": "$(APP_SERVICE_PORT_HTTP) $(APP_PORT_80_TCP_PROTO)"},
    ]
    others = (
        service("app", clusterIP="10.96.0.100"),
        thing("ConfigMap", data={"a": "1"}),
        thing("Secret", stringData={"b": "2"}),
    )
    projected = {"sources": [{"configMap": {"name": "app"}}, {"secret": {"name": "app"}}]}
    for workload in (
        deployment(**probes, **sizes, **mounting("/scratch")),
        deployment(env=env, **sizes, **mounting("/dev/shm", emptyDir={"medium": "Memory", "sizeLimit": "1e8"})),
        job(**mounting("/etc/app", secret={"secretName": "app"})),
        job(**mounting("/etc/app", {"tolerations": [{"key": "a"}]}, projected=projected)),
    ):
        stored = [submit(each)[0] for each in (workload, *others)]
        assert json.dumps(stored[0]["spec"]) != json.dumps(workload["spec"])
        assert read(tmp_path, *stored) == read(tmp_path, workload, *others)


@pytest.mark.parametrize("file", SHIPPED)
def test_the_shipped_deployments_are_valid_and_restricted(submit, file):
    assert [submit(each)[1] for each in yaml.safe_load_all((ROOT / file).read_text())] == ["", ""]
    assert "restricted" in submit(deployment())[1]
