"""Reads what a workload gives one of its containers, with the defaults of the API server and the kubelet."""

import re
from collections.abc import Iterator, Mapping
from decimal import Decimal

from imgkit.kubernetes import environment, volumes
from imgkit.kubernetes.environment import Sources, expand
from imgkit.kubernetes.model import Placement, Pod, Probe, Requirement, Security, Toleration
from imgkit.kubernetes.objects import Value
from imgkit.kubernetes.workloads import Container, Template, choose
from imgkit.util.errors import suggest
from imgkit.util.text import some

NODE_NAME = "metadata.name"
# One from the range that OpenShift gives a project.
_ARBITRARY_UID = 1000660000
_LEAST_MEMORY = 6 << 20
_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")
_OF_BOTH = "runAsUser runAsGroup runAsNonRoot seLinuxOptions seccompProfile appArmorProfile windowsOptions"
_OF_A_POD = "fsGroup fsGroupChangePolicy supplementalGroups supplementalGroupsPolicy sysctls seLinuxChangePolicy"
_OF_A_CONTAINER = "readOnlyRootFilesystem capabilities privileged allowPrivilegeEscalation procMount"


def of(objects: list[Value], image: str, name: str | None = None, given: Mapping[str, str] | None = None) -> Pod:
    """That of the container which is for `image`, or has that `name`. `given` variables go over the pod's own."""
    container, others = choose(objects, image, name)
    own, template, sources = container.spec, container.template, Sources(container, objects)
    links = environment.service_links(container, objects)
    linked = {variable: value for variable, (value, _) in links.items()}
    declared, lacking = environment.declared(container, sources, linked, given or {})
    env, memory = linked | declared, _memory(container)

    def words(key: str) -> tuple[str, ...]:
        return tuple(expand(template.filled(each.text()), env) for each in own.at(key).items())

    ports = [each for each in own.at("ports").items() if each.at("protocol").text("TCP") == "TCP"]
    mounted = tuple(volumes.mounted(container, sources, env))
    unjudged = f"it is also the image of {some([str(each) for each in others])}, which --container chooses"
    is_job = template.spec.at("restartPolicy").text("Always") != "Always" or template.owner.kind.endswith("Job")
    return Pod(
        name=str(container),
        hostname=template.spec.at("hostname").text(template.pod_name)[:63].rstrip("-."),
        command=words("command"),
        args=words("args"),
        workdir=own.at("workingDir").text() and "/" + own.at("workingDir").text().lstrip("/"),
        env=env,
        links={variable: service for variable, (_, service) in links.items() if variable not in declared},
        lacking=tuple(lacking),
        security=_security(container, objects),
        volumes=mounted,
        memory=memory,
        shared_memory=volumes.shared_memory(container, memory),
        ports=tuple(each.at("containerPort").number() for each in ports),
        probes=tuple(_probes(container, ports)),
        has_sidecar=sum(each.at("restartPolicy").text() == "Always" for each in template.containers)
        + len(template.spec.at("containers").items())
        > 1,
        restarts=not (is_job or container.is_init or own.at("stdin").flag()),
        has_token=template.spec.at("automountServiceAccountToken").flag(True),
        placement=_placement(template),
        fault=next(iter(sources.faults), ""),
        warnings=(*_mistakes(container), *[unjudged] * bool(others)),
        secrets=tuple(sources.secrets),
    )


def _memory(container: Container) -> int | None:
    limit = container.spec.at("resources", "limits", "memory")
    limit = limit or container.template.spec.at("resources", "limits", "memory")
    if 0 < limit.quantity() < _LEAST_MEMORY or limit.quantity() >= 1 << 62:
        advice = "In Kubernetes, m is a thousandth of a byte. Write it like 512Mi."
        raise limit.error(f"is {limit.text()}, in which no container starts", advice)
    return int(limit.quantity()) or None


def _security(container: Container, objects: list[Value]) -> Security:
    own, pods = container.spec.at("securityContext"), container.template.spec.at("securityContext")

    def number(key: str) -> int | None:
        found = own.at(key) or pods.at(key)
        return found.number() if found else None

    def capabilities(key: str) -> tuple[str, ...]:
        return tuple(each.text().upper().removeprefix("CAP_") for each in own.at("capabilities", key).items())

    uid, fs_group = number("runAsUser"), pods.at("fsGroup").number() if pods.at("fsGroup") else None
    is_arbitrary = uid is None and any(".openshift.io/" in each.at("apiVersion").text() for each in objects)
    if is_arbitrary:
        uid, fs_group = _ARBITRARY_UID, _ARBITRARY_UID if fs_group is None else fs_group
    groups = [each.number() for each in pods.at("supplementalGroups").items()]
    is_privileged = own.at("privileged").flag()
    return Security(
        uid=uid,
        gid=number("runAsGroup"),
        groups=(*groups, *([] if fs_group is None else [fs_group])),
        fs_group=fs_group,
        non_root=(own.at("runAsNonRoot") or pods.at("runAsNonRoot")).flag(),
        is_arbitrary=is_arbitrary,
        read_only=own.at("readOnlyRootFilesystem").flag(),
        added=("ALL",) if is_privileged else capabilities("add"),
        dropped=() if is_privileged else ("ALL",) if is_arbitrary else capabilities("drop"),
        escalates=own.at("allowPrivilegeEscalation").flag(not is_arbitrary),
    )


def _probes(container: Container, ports: list[Value]) -> Iterator[Probe]:
    """In the order in which they must pass."""
    numbers = {each.at("name").text(): each.at("containerPort").number() for each in ports}
    # Only a variable that is written out is expanded in a probe's command.
    written = {each.at("name").text(): each.at("value").text() for each in container.spec.at("env").items()}
    for name in ("startupProbe", "readinessProbe", "livenessProbe"):
        if not (probe := container.spec.at(name)):
            continue
        period, tries = probe.at("periodSeconds").number() or 10, probe.at("failureThreshold").number() or 3
        allows = probe.at("initialDelaySeconds").number() + period * tries if name != "readinessProbe" else 0
        if argv := tuple(expand(each.text(), written) for each in probe.at("exec", "command").items()):
            yield Probe(name=name, argv=argv, allows=allows)
            continue
        if not (action := probe.at("httpGet") or probe.at("tcpSocket") or probe.at("grpc")):
            raise probe.error("needs one of exec, httpGet, tcpSocket and grpc")
        port = action.required("port")
        is_plain = probe.at("httpGet") and action.at("scheme").text("HTTP").upper() == "HTTP"
        yield Probe(
            name=name,
            port=action.at("port").number() if port.isdigit() else numbers.get(port, port),
            path="/" + action.at("path").text().removeprefix("/") if is_plain else "",
            headers=tuple(
                (each.required("name"), each.at("value").text()) for each in action.at("httpHeaders").items()
            ),
            is_local=action.at("host").text() in ("127.0.0.1", "localhost", "::1"),
            allows=allows,
        )


def _placement(template: Template) -> Placement:
    spec = template.spec
    always = [Requirement(key, "In", (value,)) for key, value in spec.at("nodeSelector").texts().items()]
    always += [Requirement(NODE_NAME, "In", (spec.at("nodeName").text(),))] if spec.at("nodeName") else []
    required = spec.at("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
    terms = [
        [_requirement(each) for key in ("matchExpressions", "matchFields") for each in term.at(key).items()]
        for term in required.at("nodeSelectorTerms").items()
    ]
    tolerations = [
        Toleration(
            each.at("key").text(),
            None if each.at("operator").text() == "Exists" else each.at("value").text(),
            each.at("effect").text(),
        )
        for each in spec.at("tolerations").items()
    ]
    tolerations += [Toleration("node.kubernetes.io/unschedulable", None, "")] * (template.owner.kind == "DaemonSet")
    requests: dict[str, Decimal] = {}
    for container in spec.at("containers").items():
        own = container.at("resources", "limits").mapping() | container.at("resources", "requests").mapping()
        requests |= {name: requests.get(name, 0) + amount.quantity() for name, amount in own.items()}
    return Placement(
        terms=tuple((*always, *term) for term in (filter(None, terms) if required else [[]])),
        tolerations=tuple(tolerations),
        requests={name: amount for name, amount in requests.items() if amount},
    )


def _requirement(written: Value) -> Requirement:
    if (operator := written.required("operator")) not in _OPERATORS:
        raise written.at("operator").error(f"is '{operator}', which Kubernetes lacks", suggest(operator, _OPERATORS))
    return Requirement(written.required("key"), operator, tuple(each.text() for each in written.at("values").items()))


def _mistakes(container: Container) -> Iterator[str]:
    """What the API server would refuse or drop, where it changes what a reader expects of the container."""
    for spec, keys in ((container.template.spec, _OF_A_POD), (container.spec, _OF_A_CONTAINER)):
        for key, value in spec.at("securityContext").mapping().items():
            if key not in f"{_OF_BOTH} {keys}".split():
                whose = "a pod's" if keys == _OF_A_POD else "a container's"
                yield f"{value.node.place}: {whose} securityContext has no '{key}', so that has no effect"
    texts = [*container.spec.at("command").items(), *container.spec.at("args").items()]
    for each in (*texts, *(each.at("value") for each in container.spec.at("env").items())):
        if not each.node.quoted and re.fullmatch(r"-?\d+(\.\d+)?|true|false", each.text()):
            yield f"{each.node.place}: the API server refuses {each.text()} here, unless it is in quotes"
