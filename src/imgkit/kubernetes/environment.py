"""A container's variables, as the kubelet puts them together."""

import base64
import binascii
import math
import re
from collections.abc import Iterator, Mapping
from decimal import Decimal

from imgkit.kubernetes.model import Lack
from imgkit.kubernetes.objects import Value, named
from imgkit.kubernetes.workloads import Container

# The pod's own address is the one that its name has in a trial. Nothing answers at the others.
_POD_ADDRESS, _API_ADDRESS, _SERVICE_ADDRESS = "127.0.1.1", "10.96.0.1", "10.96.0.100"
# Blanking a shorter value, such as a port, would blank much else.
_SHORTEST_SECRET = 8
_SOURCES = {"configMap": "ConfigMap", "secret": "Secret"}


class Sources:
    """The ConfigMaps, Secrets and fields that a container's variables and volumes are read from."""

    def __init__(self, container: Container, objects: list[Value]) -> None:
        self._container, self._template = container, container.template
        self._found = {kind: named(objects, kind, container.template.owner.namespace) for kind in _SOURCES.values()}
        self.faults: list[str] = []
        self.secrets: list[str] = []

    def data(self, kind: str, name: str) -> dict[str, bytes] | None:
        """None if the file does not have it."""
        if not (found := self._found[kind].get(name)):
            return None
        coded, plain = ("data", "stringData") if kind == "Secret" else ("binaryData", "data")
        data = {key: _decoded(each) for key, each in found.at(coded).mapping().items()}
        data |= {key: text.encode() for key, text in found.at(plain).texts().items()}
        self.secrets += (
            _text(each).strip() for each in data.values() if kind == "Secret" and len(each) >= _SHORTEST_SECRET
        )
        return data

    def field(self, source: Value) -> str:
        """What the downward API gives."""
        if of_resource := source.at("resourceFieldRef"):
            bound, _, resource = of_resource.required("resource").partition(".")
            own = self._container.spec.at("resources")
            amount = (own.at(bound, resource) or own.at("limits", resource)).quantity()
            # With no limit it is the node's whole, which is not known.
            amount = amount or Decimal((bound == "limits") * {"cpu": 2}.get(resource, 16 << 30))
            return str(math.ceil(amount / (of_resource.at("divisor").quantity() or 1)))
        path, template = source.at("fieldRef").required("fieldPath"), self._template
        if found := re.fullmatch(r"metadata\.(labels|annotations)(?:\['(.*)'\])?", path):
            texts = template.metadata.at(found[1]).texts()
            if found[2] is None:
                return "\n".join(f'{key}="{text}"' for key, text in sorted(texts.items()))
            # Controllers add these to each pod.
            added = "0" if found[2].endswith("-index") else template.env.get("LWS_GROUP_SIZE", "") * ("/size" in path)
            return texts.get(found[2], added)
        return {
            "metadata.name": template.pod_name,
            "metadata.namespace": template.owner.namespace or "default",
            "metadata.uid": "00000000-0000-4000-8000-000000000000",
            "spec.nodeName": "node",
            "spec.serviceAccountName": template.spec.at("serviceAccountName").text("default"),
        }.get(path, _POD_ADDRESS)


def _decoded(value: Value) -> bytes:
    try:
        return base64.b64decode("".join(value.text().split()), validate=True)
    except (binascii.Error, ValueError):
        raise value.error("is not base64", "Plain text goes under `stringData`.") from None


def expand(text: str, env: Mapping[str, str]) -> str:
    """$$ is a dollar sign, and $(NAME) stays as it is where there is no such variable."""
    return re.sub(r"\$\$|\$\(([^)]*)\)", lambda found: "$" if found[1] is None else env.get(found[1], found[0]), text)


def service_links(container: Container, objects: list[Value]) -> dict[str, tuple[str, str]]:
    """Each variable's value, and its Service. The API server's own is always there."""
    template = container.template
    services = {"kubernetes": (_API_ADDRESS, [("https", 443, "TCP")])}
    if template.spec.at("enableServiceLinks").flag(True):
        for name, service in named(objects, "Service", template.owner.namespace).items():
            spec = service.at("spec")
            ports = [
                (each.at("name").text(), each.at("port").number(), each.at("protocol").text("TCP"))
                for each in spec.at("ports").items()
            ]
            if ports and spec.at("clusterIP").text() != "None" and spec.at("type").text() != "ExternalName":
                services[name] = (spec.at("clusterIP").text() or _SERVICE_ADDRESS, ports)
    return {
        f"{name}_{suffix}".upper().replace("-", "_"): (value, name)
        for name, (address, ports) in services.items()
        for suffix, value in _links(address, ports)
    }


def _links(address: str, ports: list[tuple[str, int, str]]) -> Iterator[tuple[str, str]]:
    yield "SERVICE_HOST", address
    for index, (name, port, protocol) in enumerate(ports):
        url, own = f"{protocol.lower()}://{address}:{port}", f"PORT_{port}_{protocol}"
        yield from [("SERVICE_PORT", str(port)), ("PORT", url)] * (not index)
        yield from [(f"SERVICE_PORT_{name}", str(port))] * bool(name)
        yield from (
            (own, url),
            (f"{own}_PROTO", protocol.lower()),
            (f"{own}_PORT", str(port)),
            (f"{own}_ADDR", address),
        )


def declared(
    container: Container, sources: Sources, links: Mapping[str, str], given: Mapping[str, str]
) -> tuple[dict[str, str], list[Lack]]:
    """Those that the container sets itself, and what is lacking for them. What is `given` takes the place of any."""
    env, lacks = dict(container.template.env), []
    for entry in container.spec.at("envFrom").items():
        for key, kind in _SOURCES.items():
            if reference := entry.at(f"{key}Ref"):
                data = sources.data(kind, name := reference.required("name"))
                env |= {entry.at("prefix").text() + key: _text(value) for key, value in (data or {}).items()}
                if data is None and not reference.at("optional").flag():
                    lacks.append(Lack(f"the {kind} {name}", "*"))
    for entry in container.spec.at("env").items():
        name, source = entry.required("name"), entry.at("valueFrom")
        lacks = [each for each in lacks if each.variable != name]
        if name in given:
            continue
        if entry.at("value").text() or not source:
            env[name] = expand(container.template.filled(entry.at("value").text()), {**links, **env, **given})
        elif source.at("fieldRef") or source.at("resourceFieldRef"):
            env[name] = sources.field(source)
        elif not (key := next((key for key in _SOURCES if source.at(f"{key}KeyRef")), "")):
            lacks.append(Lack(f"its {next(iter(source.mapping()), 'source')}", name))
        else:
            reference = source.at(f"{key}KeyRef")
            owner, wanted = f"the {_SOURCES[key]} {reference.required('name')}", reference.required("key")
            data = sources.data(_SOURCES[key], reference.required("name"))
            if data and wanted in data:
                env[name] = _text(data[wanted])
            elif reference.at("optional").flag():
                continue
            elif data is None:
                lacks.append(Lack(owner, name))
            else:
                sources.faults.append(f"{name} is to be the key {wanted} of {owner}, which has no such key")
    # Which variables a whole Secret has is not known, so any that is given beside the pod's own stands for it.
    is_supplied = given.keys() - {each.required("name") for each in container.spec.at("env").items()}
    return env | dict(given), [each for each in lacks if each.variable != "*" or not is_supplied]


def _text(data: bytes) -> str:
    return data.decode(errors="replace").replace("\0", "")
