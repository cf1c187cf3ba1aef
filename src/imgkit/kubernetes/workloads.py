"""Finds the containers of a file's workloads, and the one that an image is for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from imgkit.config.yaml_nodes import Node
from imgkit.kubernetes.objects import Value
from imgkit.util.errors import Place, UsageError, suggest

_RUNTIMES = ("ServingRuntime", "ClusterServingRuntime")
_KSERVE_MODEL = "/mnt/models"
_ORDINAL = ("StatefulSet", "LeaderWorkerSet")


@dataclass(frozen=True)
class Template:
    """A workload's pod. Its controller adds `env`, and puts a model at the path `model`.

    `role` tells apart the pods of one workload, of which all but the first are `is_second`.
    """

    owner: Value
    metadata: Value
    spec: Value
    role: str = ""
    is_second: bool = False
    env: dict[str, str] = field(default_factory=dict)
    model: str = ""

    @property
    def pod_name(self) -> str:
        is_indexed = self.owner.kind in _ORDINAL or "JOB_COMPLETION_INDEX" in self.env
        suffix = "" if self.owner.kind == "Pod" else "-0" + "-1" * self.is_second if is_indexed else "-trial"
        return (self.owner.name or "pod") + suffix

    @property
    def containers(self) -> list[Value]:
        return [*self.spec.at("containers").items(), *self.spec.at("initContainers").items()]

    def filled(self, text: str) -> str:
        """KServe puts its InferenceService's name, labels and annotations in for {{.Name}} and the like."""

        def value(found: re.Match[str]) -> str:
            if found[2]:
                return self.owner.at("metadata", found[1].lower(), found[2]).text()
            return {"Name": self.owner.name, "Namespace": self.owner.namespace or "default"}.get(found[1], found[0])

        return re.sub(r"\{\{-? *\.(\w+)(?:\.(\w+))? *-?\}\}", value, text) if self.model else text


@dataclass(frozen=True)
class Container:
    template: Template
    spec: Value

    @property
    def path(self) -> tuple[str, ...]:
        owner = self.template.owner
        return tuple(filter(None, (owner.kind.lower(), owner.name, self.template.role, self.spec.at("name").text())))

    @property
    def is_init(self) -> bool:
        return self.spec not in self.template.spec.at("containers").items()

    def __str__(self) -> str:
        return "/".join(self.path)


def choose(objects: list[Value], image: str, name: str | None) -> tuple[Container, list[Container]]:
    """The container, and the others with the same image. `name` has any parts of KIND/WORKLOAD/CONTAINER."""
    place = Place(objects[0].node.place.file)
    found = [
        Container(each, spec) for owner in objects for each in _templates(owner, objects) for spec in each.containers
    ]
    if not found:
        kinds = ", ".join(dict.fromkeys(each.kind for each in objects))
        advice = "Give a Pod, or a workload such as a Deployment, with its containers."
        raise UsageError(f"no container is in this file, which has {kinds}", place=place, advice=advice)
    left = found
    if name is not None:
        parts = set(name.lower().split("/"))
        left = [each for each in found if each.path[-1] == name] or [each for each in found if parts <= set(each.path)]
        if not left:
            advice = suggest(name, {text for each in found for text in (str(each), each.path[-1])})
            raise UsageError(f"no container is named '{name}'", place=place, advice=advice)
    preferences = (
        lambda each: _repository(each.spec.at("image").text()) == _repository(image),
        lambda each: not each.is_init and not each.template.is_second,
        lambda each: not each.template.owner.at("metadata", "annotations", "helm.sh/hook"),
        lambda each: any("/" in resource for resource in each.spec.at("resources", "limits").mapping()),
    )
    for is_preferred in preferences[: 4 if not any(map(preferences[0], left)) else 3]:
        left = list(filter(is_preferred, left)) or left
    if len(left) > 1:
        advice = f"Choose with --container, or `container` in a recipe: {', '.join(map(str, left))}."
        raise UsageError(f"{len(left)} containers may be meant for {image}", place=place, advice=advice)
    own = left[0].spec.at("image").text()
    return left[0], [each for each in found if each is not left[0] and each.spec.at("image").text() == own and not name]


def _repository(image: str) -> str:
    """Its last part, since an image is tried under another registry's name than it is deployed by."""
    return re.split("[:@]", image.partition("@")[0].rpartition("/")[2])[0]


def _templates(owner: Value, objects: list[Value]) -> Iterator[Template]:
    spec = owner.at("spec")
    if owner.kind == "Pod":
        yield Template(owner, owner.at("metadata"), spec)
    elif owner.kind == "LeaderWorkerSet":
        yield from _group(owner)
    elif owner.kind == "InferenceService":
        yield from _predictor(owner, objects)
    elif owner.kind in _RUNTIMES:
        served = (_runtime_of(each, objects) for each in objects if each.kind == "InferenceService")
        if owner not in served:
            yield Template(owner, spec, spec, model=_KSERVE_MODEL)
    elif isinstance(spec.node.value, dict):
        spec = spec.at("jobTemplate", "spec") or spec
        if isinstance((pod := spec.at("template")).node.value, dict) and isinstance(pod.at("spec").node.value, dict):
            env = {"JOB_COMPLETION_INDEX": "0"} if spec.at("completionMode").text() == "Indexed" else {}
            yield Template(owner, pod.at("metadata"), pod.at("spec"), env=env)


def _group(owner: Value) -> Iterator[Template]:
    """With no template of its own, the leader is a worker."""
    group = owner.at("spec", "leaderWorkerTemplate")
    roles = [role for role in ("leader", "worker") if group.at(f"{role}Template")]
    for index, role in enumerate(roles):
        env = {
            "LWS_LEADER_ADDRESS": f"{owner.name}-0.{owner.name}.{owner.namespace or 'default'}",
            "LWS_GROUP_SIZE": str(group.at("size").number(1)),
            "LWS_WORKER_INDEX": str(index),
        }
        pod = group.at(f"{role}Template")
        yield Template(owner, pod.at("metadata"), pod.at("spec"), role, bool(index), env)


def _runtime_of(service: Value, objects: list[Value]) -> Value | None:
    model = service.at("spec", "predictor", "model")
    runtimes = (each for each in objects if each.kind in _RUNTIMES and model.at("runtime").text() in ("", each.name))
    return next(runtimes, None) if model else None


def _predictor(owner: Value, objects: list[Value]) -> Iterator[Template]:
    """The predictor's settings go over its runtime's, and its model's over those of the runtime's container."""
    spec = owner.at("spec", "predictor")
    if runtime := _runtime_of(owner, objects):
        containers = runtime.at("spec", "containers").items()
        containers.sort(key=lambda each: each.at("name").text() != "kserve-container")
        served = [_merged(each.node, spec.at("model").node) for each in containers[:1]]
        listed = Node([*served, *(each.node for each in containers[1:])], spec.node.place)
        merged = _merged(runtime.at("spec").node, spec.node).mapping("'predictor'")
        spec = Value(Node(merged | {"containers": listed}, spec.node.place), spec.key)
    yield Template(owner, spec, spec, model=_KSERVE_MODEL)


def _merged(under: Node, over: Node, key: str = "") -> Node:
    if isinstance(under.value, dict) and isinstance(over.value, dict):
        both = {
            name: _merged(under.value[name], each, name) for name, each in over.value.items() if name in under.value
        }
        return under._replace(value=under.value | over.value | both)
    is_added = key in ("args", "env", "envFrom", "volumes", "volumeMounts", "tolerations")
    if is_added and isinstance(under.value, list) and isinstance(over.value, list):
        return under._replace(value=under.value + over.value)
    return over if Value(over) and (over.value or key != "name") else under
