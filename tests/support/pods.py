"""Kubernetes objects, with only what a test is about spelt out."""

import yaml

from imgkit.kubernetes import objects, pod


def spec(pods=None, **container):
    return {"containers": [{"name": "main", "image": "registry.example.com/team/app:1", **container}], **(pods or {})}


def thing(kind, name="app", version="v1", **fields):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **fields}


def deployment(pods=None, **container):
    labels = {"app": "app"}
    template = {"metadata": {"labels": labels}, "spec": spec(pods, **container)}
    return thing("Deployment", version="apps/v1", spec={"selector": {"matchLabels": labels}, "template": template})


def job(pods=None, **container):
    template = {"spec": spec({"restartPolicy": "Never", **(pods or {})}, **container)}
    return thing("Job", version="batch/v1", spec={"template": template})


def service(name, **fields):
    return thing("Service", name, spec={"ports": [{"name": "http", "port": 80}], **fields})


def mounting(path, pods=None, mount=None, **source):
    """The arguments for a workload with one volume."""
    volumes = {"volumes": [{"name": "own", **source}], **(pods or {})}
    return {"pods": volumes, "volumeMounts": [{"name": "own", "mountPath": path, **(mount or {})}]}


def node(name, labels=(), resources=(), **fields):
    found = thing(
        "Node", name, spec=fields, status={"allocatable": {"cpu": "64", "memory": "512Gi", **dict(resources)}}
    )
    found["metadata"]["labels"] = {"kubernetes.io/arch": "amd64", "kubernetes.io/os": "linux", **dict(labels)}
    return found


def nvidia_node(name, product, driver, labels=(), **fields):
    own = {"nvidia.com/gpu.product": product, "nvidia.com/cuda.driver-version.full": driver}
    return node(name, own | dict(labels), {"nvidia.com/gpu": "8"}, **fields)


def written(folder, *documents, name="pod.yaml"):
    (folder / name).write_text(yaml.safe_dump_all(documents, sort_keys=False))
    return folder / name


def read(folder, *documents, image="app", **keys):
    return pod.of(objects.read(written(folder, *documents)), image, **keys)
