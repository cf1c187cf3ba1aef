"""What can be told of an image under a pod without starting it. fit/user.py judges what the pod's user may write."""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from imgkit.engine.image import Image
from imgkit.facts import known_packages
from imgkit.facts.needs import Needs
from imgkit.facts.stack import Stack
from imgkit.fit import gpu
from imgkit.fit.reason import UNREAD, finding
from imgkit.guest.probe.read.mounted import Held
from imgkit.guest.probe.read.start import Start
from imgkit.kubernetes.model import DEFAULT_SHARED_BYTES, SHARED_MEMORY, Pod, Probe
from imgkit.util.findings import Finding, FitVerdict
from imgkit.util.text import some
from imgkit.vendors import Platforms

HIDES, PROBE = "mount-hides", "probe"
_LINK, _POD = "service-link", "pod"
_PORT_FLAG = re.compile(r"(?:--port[ =]|(?:--bind[ =]|-b )[\w.]*:)(\d+)\b")


@dataclass(frozen=True, kw_only=True)
class UnderPod:
    """`image` is as it was built. `held` is what it has at `paths_of`, and `probes` how their programs start."""

    pod: Pod
    image: Image
    start: Start
    held: Mapping[str, Held]
    probes: Mapping[Probe, Start]

    @property
    def command(self) -> list[str]:
        return [word for words in self.pod.start(self.image.entrypoint, self.image.cmd) for word in words]

    @property
    def workdir(self) -> str:
        return self.pod.workdir or self.image.workdir


def paths_of(under: UnderPod, needs: Needs) -> list[str]:
    return list(dict.fromkeys([*(each.path for each in under.pod.volumes), *_needed(under, needs)]))


def judge(under: UnderPod, stack: Stack, needs: Needs, known: Platforms) -> Iterator[Finding]:
    pod = under.pod
    if pod.fault:
        yield finding("will-not-run", _POD, pod.name, f"cannot start: {pod.fault}")
    if refusal := pod.security.refusal(under.image.user):
        cure = "Give the image a numeric USER other than 0, or set runAsUser."
        yield finding("will-not-run", "run-as-non-root", pod.name, f"is refused by the kubelet: {refusal}", cure)
    yield from _from_volumes(under)
    yield from _hidden(under, needs)
    yield from _links(under, stack)
    for probe in pod.probes:
        yield from _program(under, probe) if probe.argv else _port(under, probe)
    yield from _resources(pod, stack, needs, known)
    yield from (finding("fits", _POD, pod.name, each) for each in pod.warnings)


def needs_under(under: UnderPod, needs: Needs) -> Needs:
    """That the image lacks what a volume brings is no fault of its start."""
    return replace(needs, stop=None) if any(map(_may_bring(under), _wanted(under, under.start))) else needs


def _may_bring(under: UnderPod) -> Callable[[str], bool]:
    return lambda path: bool((volume := under.pod.volume_of(path)) and volume.may_have(path))


def _wanted(under: UnderPod, start: Start) -> Iterator[str]:
    """Each path at which a start may find something that it runs or imports."""
    env = {**under.image.env, **under.pod.env}
    for program in start.programs:
        is_path = "/" in program.name or program.how == "read" or program.status
        folders = [under.workdir] if is_path else env.get("PATH", "").split(":")
        yield from (posixpath.normpath(posixpath.join(each, program.path or program.name)) for each in folders)
    folders = [under.workdir, *filter(None, env.get("PYTHONPATH", "").split(":"))]
    for code in start.code:
        missing = [each.wanted for each in code.application.problems if each.kind == "module"]
        for name in [*missing, *[code.entry.subject] * (code.entry.kind in ("module", "app"))]:
            top = re.split(r"[.:]", name)[0]
            yield from (posixpath.normpath(posixpath.join(each, top + end)) for each in folders for end in (".py", ""))


def _from_volumes(under: UnderPod) -> Iterator[Finding]:
    for program in under.start.programs[:2]:
        path = posixpath.normpath(posixpath.join(under.workdir, program.path or program.name))
        if not (volume := under.pod.volume_of(path)) or not ("/" in program.name or program.how == "read"):
            continue
        file = volume.files.get(path[len(volume.path) + 1 :])
        if file and program.how != "read" and not file.mode & 0o111:
            evidence = f"comes from {volume.source} with the mode {file.mode:04o}, and so cannot be run"
            yield finding("will-not-run", "entrypoint", path, evidence, "Give the volume `defaultMode: 0755`.")
        elif volume.may_have(path) and not file and not program.status:
            evidence = f"is to come from {volume.source}, which imgkit cannot look into"
            yield finding(
                "unknown", UNREAD, path, evidence, "Start it with `imgkit try --pod`, and supply that with -v."
            )


def _needed(under: UnderPod, needs: Needs) -> list[str]:
    """What the start runs, imports or names."""
    words = re.findall(r"(?<![\w/.:$}])/[\w.+@/-]+", " ".join(under.command))
    starts = (under.start, *under.probes.values())
    found = [*(path for each in starts for path in _wanted(under, each)), *needs.contents.users.sites, *words]
    return [posixpath.normpath(each) for each in found]


def _hidden(under: UnderPod, needs: Needs) -> Iterator[Finding]:
    pod, needed = under.pod, [under.held[each] for each in _needed(under, needs) if each in under.held]
    for volume in pod.volumes:
        if not (held := under.held.get(volume.path)) or "" in volume.files:
            continue
        lost = [each.real for each in needed if pod.volume_of(each.real) == volume and not volume.may_have(each.real)]
        cure = "Mount it elsewhere, or mount single files with `subPath`."
        sites = [each for each in needs.contents.users.sites if volume.holds(each) and each in under.held]
        if lost or sites:
            verdict: FitVerdict = "will-not-run" if lost else "unknown"
            evidence = f"is hidden by {volume.source} at {volume.path}, and the start needs it"
            yield finding(verdict, HIDES, (lost or sites)[0], evidence, cure)
        else:
            yield finding(
                "fits", HIDES, volume.path, f"gets {volume.source}, which hides the image's {some(held.files)}", cure
            )


def _links(under: UnderPod, stack: Stack) -> Iterator[Finding]:
    for name, service in under.pod.links.items():
        package = next((each for each in known_packages.PORT_VARIABLES.get(name, ()) if each in stack.packages), "")
        own = under.image.env.get(name, "")
        if "://" in under.pod.env[name] and (package or own.isdigit()):
            wanted = f"{package} reads it as a number" if package else f"the image has {own} in it"
            evidence = f"is set to tcp://ADDRESS:PORT by the Service {service}, and {wanted}"
            yield finding(
                "will-not-run", _LINK, name, evidence, "Set `enableServiceLinks: false`, or rename the Service."
            )


def _program(under: UnderPod, probe: Probe) -> Iterator[Finding]:
    start = under.probes[probe]
    if not any(map(_may_bring(under), _wanted(under, start))):
        for each in (each for each in start.programs if not each.status and not each.doubt):
            cure = "Install it, or use an httpGet probe, which needs no program."
            yield finding("will-not-run", PROBE, each.name, f"is run by the {probe.name}, and the image lacks it", cure)


def _port(under: UnderPod, probe: Probe) -> Iterator[Finding]:
    pod, subject = under.pod, f"the {probe.name}"
    if isinstance(probe.port, str):
        cure = "Give one of the container's `ports` that name."
        yield finding("will-not-run", PROBE, subject, f"asks the port named {probe.port}, and there is none", cure)
        return
    command = " ".join(under.command)
    settings = " ".join(value for name, value in {**under.image.env, **pod.env}.items() if name not in pod.links)
    told = [int(each) for each in _PORT_FLAG.findall(command)]
    exposed = [int(found[0]) for each in under.image.ports if (found := re.match(r"\d+", each))]
    if re.search(rf"\b{probe.port}\b", f"{command} {settings}") or (pod.has_sidecar and probe.port not in pod.ports):
        return
    # A server may have a second port for its health, and the pod then lists both.
    has_second = probe.port in (*pod.ports, *exposed) and any(each in (*pod.ports, *exposed) for each in told)
    if told and not has_second:
        evidence = f"asks port {probe.port}, and the command listens on {told[0]}"
        yield finding("will-not-run", PROBE, subject, evidence, "Make the two the same.")
    elif exposed and probe.port not in exposed:
        evidence = f"asks port {probe.port}, and the image exposes {some([str(each) for each in exposed])}"
        yield finding("unknown", PROBE, subject, evidence, "`imgkit try --pod` shows where it listens.")


def _resources(pod: Pod, stack: Stack, needs: Needs, known: Platforms) -> Iterator[Finding]:
    own, asked = gpu.platforms_of(stack, needs), pod.placement.requests
    vendors = {
        name: resource
        for name, each in known.items()
        for resource in asked
        if each.gpus and any(fnmatchcase(resource, pattern) for pattern in each.gpus.nodes.resources)
    }
    if own and vendors and not vendors.keys() & set(own):
        evidence = f"is what the pod asks for, and the image is for {own[0]}"
        yield finding(
            "will-not-run", "wrong-vendor", next(iter(vendors.values())), evidence, "Use that vendor's image."
        )
    elif own and pod.name and not any("/" in each for each in asked):
        yield finding(
            "fits", "no-gpu", pod.name, f"asks for no GPU, and the image is for {own[0]}", "Add it to `limits`."
        )
    if stack.torch and pod.shared_memory and pod.shared_memory <= DEFAULT_SHARED_BYTES:
        evidence = f"has {pod.shared_memory >> 20} MiB, which torch's data loaders and several ranks soon use up"
        yield finding(
            "fits", "shared-memory", SHARED_MEMORY, evidence, "Mount an emptyDir with `medium: Memory` there."
        )
