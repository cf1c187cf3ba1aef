"""The kinds of host among a cluster's nodes, and where a pod may go."""

import pytest
from support.pods import deployment, node, nvidia_node, read, thing, written

from imgkit.fit import fleet
from imgkit.kubernetes import nodes, objects
from imgkit.util.errors import UsageError
from imgkit.vendors import builtin

GPU = {"resources": {"limits": {"nvidia.com/gpu": 1}}}
TAINT = [{"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}]


def kinds(folder, *listed, pod=None):
    found = nodes.of(objects.read(written(folder, thing("List", items=list(listed)), name="nodes.yaml")))
    return [(str(host), host.nodes, why) for host, why in fleet.kinds(found, pod and pod.placement, builtin())]


def test_nodes_are_grouped_by_what_their_labels_say(tmp_path):
    older = {
        f"nvidia.com/cuda.driver.{key}": value for key, value in {"major": "535", "minor": "54", "rev": "03"}.items()
    }
    new = {"nvidia.com/gpu.compute.major": "13", "nvidia.com/gpu.compute.minor": "0"}
    assert kinds(
        tmp_path,
        nvidia_node("b", "NVIDIA-H100-80GB-HBM3", "580.65.06"),
        nvidia_node("a", "NVIDIA-H100-80GB-HBM3-MIG-1g.10gb", "580.65.06"),
        nvidia_node("c", "Tesla-T4-SHARED", "", older),
        nvidia_node("d", "NVIDIA-X1", "700.1", new),
        node("e", {"amd.com/gpu.device-id": "74a1", "amd.com/gpu.driver-version": "6.16.6"}),
        node("f", resources={"amd.com/gpu": "8"}),
        node("g", {"kubernetes.io/os": "windows"}),
    ) == [
        ("H100 (sm_90), driver 580.65.06, amd64", ("a", "b"), ""),
        ("MI300X (gfx942), amd64", ("e",), ""),
        ("NVIDIA-X1 (sm_130), driver 700.1, amd64", ("d",), ""),
        ("T4 (sm_75), driver 535.54.03, amd64", ("c",), ""),
        ("amd.com/gpu with no labels, amd64", ("f",), ""),
        ("no GPU, amd64", ("g",), "it runs windows"),
    ]


def affinity(*terms):
    listed = [{"matchExpressions": [{"key": key, "operator": how, "values": values}]} for key, how, values in terms]
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": listed}}
    return {"affinity": {"nodeAffinity": required}}


@pytest.mark.parametrize(
    ("pods", "fields", "words"),
    [
        ({}, {}, ""),
        ({"nodeSelector": {"pool": "other"}}, {}, "selects pool In other"),
        ({"nodeName": "elsewhere"}, {}, "selects metadata.name"),
        (affinity(("memory", "Gt", ["90000"])), {}, "selects memory Gt 90000"),
        (affinity(("memory", "Gt", ["90000"]), ("pool", "NotIn", ["other"])), {}, ""),
        ({}, {"taints": TAINT}, "does not tolerate nvidia.com/gpu"),
        ({}, {"taints": TAINT, "providerID": "aws:///i-1"}, ""),
        ({"tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists"}]}, {"taints": TAINT}, ""),
        ({"tolerations": [{"key": "nvidia.com/gpu", "value": "absent"}]}, {"taints": TAINT}, "does not tolerate"),
        ({}, {"unschedulable": True}, "unschedulable"),
    ],
)
def test_a_pod_goes_only_where_the_scheduler_would_put_it(tmp_path, pods, fields, words):
    own = nvidia_node("a", "NVIDIA-A100", "580", {"pool": "gpu", "memory": "81920"}, **fields)
    (_, _, why), (_, _, without) = kinds(tmp_path, own, node("cpu"), pod=read(tmp_path, deployment(pods, **GPU)))
    assert words in why and bool(why) == bool(words) and without


def test_a_file_with_no_nodes_says_what_to_give(tmp_path):
    with pytest.raises(UsageError, match=r"(?s)pod.yaml: no Node.*kubectl get nodes"):
        nodes.of(objects.read(written(tmp_path, deployment())))
