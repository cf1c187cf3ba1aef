"""Whether an image will run on some hosts, under a pod, or with a model."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from imgkit import vendors
from imgkit.api.project import project_of
from imgkit.config.decoding import InvalidError
from imgkit.config.project import Project
from imgkit.engine.client import Engine
from imgkit.engine.devices import gpu_drivers
from imgkit.engine.registries import registries_of
from imgkit.fit import fleet
from imgkit.fit.host import Host, describe, surveyed
from imgkit.image.archives import on_disk
from imgkit.image.reader import ImageReader
from imgkit.image.resolve import open_image
from imgkit.inspection.fit import Case, Fit
from imgkit.inspection.fit import fit as fit_image
from imgkit.kubernetes import nodes as cluster
from imgkit.kubernetes import objects
from imgkit.kubernetes import pod as pods
from imgkit.kubernetes.model import Pod
from imgkit.kubernetes.nodes import Node
from imgkit.registry.reference import Reference
from imgkit.release import evidence
from imgkit.util.errors import ImgkitError, ReleaseError, UsageError
from imgkit.util.progress import Progress
from imgkit.vendors import Platforms
from imgkit.verify import store
from imgkit.verify.model import Model
from imgkit.verify.report import Report

File = str | Path


def fit(
    image: str,
    *,
    gpu: str | Sequence[str] | None = None,
    driver: str | Sequence[str] | None = None,
    uid: int | Sequence[int] | None = None,
    arch: str | Sequence[str] | None = None,
    pod: File | Sequence[File] | None = None,
    container: str | None = None,
    nodes: File | Sequence[File] | None = None,
    model: File | Sequence[File] | None = None,
    host: bool = False,
    reread: bool = False,
    python: str | None = None,
    source: str | None = None,
    context: str | None = None,
    pull: bool = False,
    progress: Progress | None = None,
    project: Project | str | Path | None = None,
) -> Fit:
    """No verdict raises: see `verdict`. Of several values, each combination is judged, and is one of `hosts`.

    `host` asks the engine's host for what is not given. A stored report of the image answers in place of its layers,
    unless `reread`, `python`, `pod` or `model` is set.
    """

    known, progress = vendors.known(project_of(project)), progress or Progress()
    if container and not pod:
        raise UsageError("--container chooses among those of --pod, which is not given")
    if nodes and (gpu or arch or host):
        raise UsageError("--nodes gives the GPUs and the CPUs, so it does not go with --gpu, --arch or --host")
    if [*_each(pod), *_each(nodes)].count(objects.STDIN) > 1:
        raise UsageError("only one of --pod and --nodes can read the standard input")
    workloads: list[Pod | None] = [pods.of(objects.read(each), image, container) for each in _each(pod)]
    fleet = [node for each in _each(nodes) for node in cluster.of(objects.read(each))]
    models: list[Model | None] = [Model.at(each) for each in _each(model)]
    engine = Engine(context) if host else None
    arches = _each(arch) or ([engine.arch] if engine else [])
    asked = [
        (each, own, skipped)
        for own in workloads or [None]
        for each, skipped in _hosts(known, _each(gpu), _each(driver), _each(uid), arches, own, fleet, host)
    ]
    source = source or ("engine" if models and not Path(image).exists() else None)
    opening = functools.partial(open_image, image, source=source, context=context, pull=pull, progress=progress)
    usual = opening()

    @functools.cache
    def opened_for(cpu: str | None) -> ImageReader:
        try:
            return opening(arch=cpu) if cpu not in (None, usual.image.arch) and usual.image.identity.index else usual
        except ImgkitError as error:
            # That the index has no image for the host is an answer, and the judge gives it.
            if f" for {cpu}" not in error.cause:
                raise
            return usual

    cases: list[Case] = []
    for each, own, skipped in asked:
        opened = usual if skipped else opened_for(each.cpu)
        is_here = engine and opened.image.arch == each.arch
        seen = (
            surveyed(each, gpu_drivers(engine, opened.image if opened.engine else None), known)
            if engine and is_here
            else each
        )
        cases += (Case(opened, seen, own, wanted, skipped) for wanted in models or [None])
    return fit_image(
        cases, known, lambda opened: () if reread or python or models else _reports(opened, context, progress), python
    )


def _each(given: object) -> list[Any]:
    """One value, several, or none."""
    if isinstance(given, Sequence) and not isinstance(given, str):
        return list(dict.fromkeys(given))
    return [] if given is None else [given]


def _hosts(
    known: Platforms,
    gpus: list[str],
    drivers: list[str],
    uids: list[int],
    arches: list[str],
    pod: Pod | None,
    nodes: list[Node],
    is_surveyed: bool,
) -> list[tuple[Host, str]]:
    """Each with why it is not judged, if it is not. With `nodes`, a driver takes the place of theirs."""

    def takes_driver(host: Host) -> bool:
        return any((table := known[each.platform].gpus) and table.drivers for each in host.gpus)

    if pod and not (nodes or is_surveyed):
        gpus = gpus or [each.name for each in fleet.selected(pod.placement, known)]
        arches = arches or pod.placement.values_of("kubernetes.io/arch")
    choices: list[list[Any]] = [gpus, drivers, uids, arches]
    try:
        given = [describe(known, *each) for each in itertools.product(*(own or [None] for own in choices))]
    except InvalidError as error:
        raise UsageError(f"--{error.at}: {error}", advice=error.advice) from None
    found = [(each, "") for each in given]
    if nodes:
        kinds = fleet.kinds(nodes, pod.placement if pod else None, known)
        found = [
            (replace(own, driver=each.driver or own.driver, uid=each.uid), why) for own, why in kinds for each in given
        ]
    if nodes or any(takes_driver(each) for each, _ in found):  # then the drivers are meant for those that take one
        found = [(each if takes_driver(each) else replace(each, driver=None), why) for each, why in found]
    return list(dict.fromkeys(found))


def _reports(opened: ImageReader, context: str | None, progress: Progress) -> Iterator[Report]:
    """This machine's, then those beside the image if it is read in a registry."""

    yield from store.reports(opened.image.identity)
    if opened.engine or on_disk(opened.name):
        return
    registries, reference = registries_of(context, progress), Reference.parse(opened.name)
    try:
        # By its digest, since the tag may have moved meanwhile.
        stored = registries.image(reference.at(opened.image.identity.manifest or ""), opened.image.arch)
        yield from reversed(evidence.reports(registries, stored) if stored else [])
    except ReleaseError as error:
        progress.note(f"{error.cause}, so the image is read")
