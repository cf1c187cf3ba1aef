"""Reads what an image needs of a host, as it was built or under a pod."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from imgkit.engine.image import Image
from imgkit.facts import needs
from imgkit.facts.needs import Needs, Stop
from imgkit.facts.overview import Overview
from imgkit.facts.request import Answer, Request
from imgkit.facts.request import read as reading
from imgkit.facts.stack import Stack
from imgkit.fit import pod as pods
from imgkit.fit import verdict
from imgkit.fit.host import Host
from imgkit.fit.pod import UnderPod
from imgkit.guest.probe.read import mounted
from imgkit.guest.probe.read.needs import Contents
from imgkit.kubernetes.model import Pod, Volume
from imgkit.recipe.keys import Accepted
from imgkit.rules import entrypoint
from imgkit.util.findings import Finding
from imgkit.vendors import Platforms
from imgkit.verify import policy
from imgkit.verify.collect.collector import Collector
from imgkit.verify.collect.entrypoint import request as start_request
from imgkit.verify.collect.overview import UnreadableError, examine


@dataclass(frozen=True)
class FitFacts:
    """`of_pod` is what was found of the `pod` that holds on any host."""

    stack: Stack
    needs: Needs
    pod: Pod | None = None
    of_pod: tuple[Finding, ...] = ()

    def judge(self, host: Host, known: Platforms) -> list[Finding]:
        return verdict.in_order([*self.of_pod, *verdict.judge(self.stack, self.needs, host, known, self.pod)])


def needs_of(
    image: Overview,
    arch: str,
    answer: Answer[Contents],
    accepted: Sequence[Accepted] = (),
    disproved: policy.Filter = lambda _: (),
) -> Needs | None:
    """None for an image that could not be read."""
    if answer.error:
        return None
    stop = None
    for fault in (each for each in entrypoint.judge(image, None) if each.severity == "fault" and not disproved([each])):
        why = next((each.reason for each in accepted if policy.matches(each, fault.kind, fault.subject)), "")
        stop = Stop(fault.subject, fault.evidence, fault.cure, needs.is_personal(image.start), why)
    return needs.of(arch, answer.facts, image.start, stop)


def under(collector: Collector, pod: Pod) -> Collector:
    """For the image with the pod's command and variables. Its user stays, since others are judged against it."""
    image = collector.image
    entrypoint, cmd = pod.start(image.entrypoint, image.cmd)
    own = {name: value for name, value in pod.env.items() if name not in pod.links}
    return collector.started_as(
        replace(image, entrypoint=entrypoint, cmd=cmd, workdir=pod.workdir or image.workdir), own
    )


def read(collector: Collector, built: Image, known: Platforms, pod: Pod | None = None) -> FitFacts:
    """With a pod, `collector` is one `under` it. Raises UnreadableError."""
    image = collector.image
    asked = needs.request(image.env, image.user, known)
    probes = {
        each: start_request(each.argv, image.workdir, image.user, known, deep=False)
        for each in (pod.probes if pod else ())
        if each.argv
    }
    overview, answers = examine(collector, known, [asked, *probes.values()])
    for error in filter(None, (answers[each].error for each in probes.values())):
        raise UnreadableError(error)
    if not (needed := needs_of(overview, image.arch, answers[asked])):
        raise UnreadableError(answers[asked].error)
    if not pod:
        return FitFacts(overview.stack, needed)
    starts = {probe: answers[request].facts for probe, request in probes.items()}
    seen = UnderPod(pod=pod, image=built, start=overview.start, held={}, probes=starts)
    held = collector.one(Request(reading(mounted.gather, pods.paths_of(seen, needed))))
    if held.error:
        raise UnreadableError(held.error)
    seen = replace(seen, held=held.facts)
    found = tuple(pods.judge(seen, overview.stack, needed, known))
    return FitFacts(overview.stack, pods.needs_under(seen, needed), with_declared(pod, built), found)


def with_declared(pod: Pod, image: Image) -> Pod:
    """containerd gives each VOLUME of an image a folder that can be written."""
    own = (Volume(path.rstrip("/")) for path in image.more.get("volumes", ()) if not pod.volume_of(path))
    return replace(pod, volumes=(*pod.volumes, *own))
