"""The nodes of a cluster, and whether the scheduler may put a pod on one."""

import re
from dataclasses import dataclass
from decimal import Decimal

from imgkit.kubernetes.model import Placement, Requirement
from imgkit.kubernetes.objects import Value
from imgkit.kubernetes.pod import NODE_NAME
from imgkit.util.errors import Place, UsageError

# These clouds run the admission plugin by which a pod tolerates the taint of each resource that it asks for.
_ADD_TOLERATIONS = ("aws:", "gce:", "azure:")


@dataclass(frozen=True, kw_only=True)
class Node:
    """`taints` have a key, a value and an effect. `resources` is empty where the file leaves the status out."""

    name: str
    labels: dict[str, str]
    arch: str | None
    system: str
    resources: dict[str, Decimal]
    taints: tuple[tuple[str, str, str], ...]
    adds_tolerations: bool

    def refusal(self, placement: Placement) -> str:
        """Why the pod cannot go there. Empty if it can."""
        unmet = [next((each for each in term if not self._meets(each)), None) for term in placement.terms]
        if all(unmet):
            wanted = " ".join((unmet[0].key, unmet[0].operator, *unmet[0].values)) if unmet and unmet[0] else "no node"
            return f"the pod selects {wanted}"
        for key, value, effect in self.taints:
            tolerations = (
                each for each in placement.tolerations if each.key in ("", key) and each.effect in ("", effect)
            )
            is_tolerated = any(each.value in (None, value) for each in tolerations)
            if (
                effect != "PreferNoSchedule"
                and not is_tolerated
                and not (self.adds_tolerations and key in placement.requests)
            ):
                return f"the pod does not tolerate {key}"
        for name, amount in placement.requests.items() if self.resources else ():
            if amount > self.resources.get(name, 0 if "/" in name else amount):
                return f"the pod asks for more {name} than there is"
        return ""

    def _meets(self, wanted: Requirement) -> bool:
        value = self.name if wanted.key == NODE_NAME else self.labels.get(wanted.key)
        if wanted.operator in ("In", "NotIn"):
            return (value in wanted.values) == (wanted.operator == "In")
        if wanted.operator in ("Exists", "DoesNotExist"):
            return (value is not None) == (wanted.operator == "Exists")
        numbers = [int(each) for each in (value or "", *wanted.values) if re.fullmatch(r"-?\d{1,19}", each, re.ASCII)]
        return len(numbers) == 2 and (numbers[0] > numbers[1] if wanted.operator == "Gt" else numbers[0] < numbers[1])


def of(objects: list[Value]) -> list[Node]:
    if not (found := [_node(each) for each in objects if each.kind.title() == "Node"]):
        advice = "Give the output of `kubectl get nodes -o json`."
        raise UsageError("no Node is in this file", place=Place(objects[0].node.place.file), advice=advice)
    return found


def _node(node: Value) -> Node:
    labels, spec, status = node.at("metadata", "labels").texts(), node.at("spec"), node.at("status")
    taints = [
        (each.required("key"), each.at("value").text(), each.at("effect").text()) for each in spec.at("taints").items()
    ]
    taints += [("node.kubernetes.io/unschedulable", "", "NoSchedule")] * spec.at("unschedulable").flag()
    resources = status.at("allocatable") or status.at("capacity")
    return Node(
        name=node.name,
        labels=labels,
        arch=labels.get("kubernetes.io/arch") or status.at("nodeInfo", "architecture").text() or None,
        system=labels.get("kubernetes.io/os") or status.at("nodeInfo", "operatingSystem").text("linux"),
        resources={name: amount.quantity() for name, amount in resources.mapping().items()},
        taints=tuple(taints),
        adds_tolerations=spec.at("providerID").text().startswith(_ADD_TOLERATIONS),
    )
