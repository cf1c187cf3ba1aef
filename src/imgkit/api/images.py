"""Looking inside any image, starting it, and asking whether it will run on a host."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from imgkit import api, vendors
from imgkit.api.project import project_of
from imgkit.config.decoding import InvalidError
from imgkit.config.mounts import parsed
from imgkit.config.project import Project
from imgkit.config.values import memory_bytes
from imgkit.engine.client import Engine
from imgkit.engine.container import ContainerSettings
from imgkit.engine.devices import gpu_drivers
from imgkit.engine.pull import connect_and_obtain
from imgkit.engine.registries import registries_of
from imgkit.fit.host import Host, describe, surveyed
from imgkit.image.archives import on_disk
from imgkit.image.reader import ImageReader
from imgkit.image.resolve import open_image
from imgkit.registry.reference import Reference
from imgkit.util.errors import ImgkitError, ReleaseError, UsageError
from imgkit.util.progress import Progress
from imgkit.verify.mounts import Mounts


def inspect(
    image: str,
    *,
    python: str | None = None,
    context: str | None = None,
    pull: bool = False,
    progress: Progress | None = None,
    project: Project | str | Path | None = None,
    imports: bool = False,
    source: str | None = None,
    arch: str | None = None,
) -> api.Inspection:
    """Faults raise nothing: see `faults`. `imports` also imports each package that has compiled code, in the engine.

    `image` is a reference, an archive or an OCI layout. `source` is engine or registry, for a reference.
    """
    from imgkit.inspection.inspect import inspect as inspect_image

    if imports and source == "registry":
        raise UsageError("--imports runs the image's code in the engine, and --from registry leaves the engine out")
    source = source or ("engine" if imports else None)
    opened = open_image(image, source=source, arch=arch, context=context, pull=pull, progress=progress)
    return inspect_image(opened, vendors.known(project_of(project)), python, imports)


def diff(
    before: str,
    after: str,
    *,
    python: str | None = None,
    context: str | None = None,
    pull: bool = False,
    progress: Progress | None = None,
    project: Project | str | Path | None = None,
    source: str | None = None,
    arch: str | None = None,
    files: bool = True,
    under: str | None = None,
) -> list[api.Change]:
    """Without `files`, files and GPU code are left out. With `under`, there is only each file below that path."""
    from imgkit.inspection.diff import compare, compare_under

    if under is not None and not files:
        raise UsageError("--under lists files, and --no-files leaves them out")
    old, new = (
        open_image(each, source=source, arch=arch, context=context, pull=pull, progress=progress)
        for each in (before, after)
    )
    if under is not None:
        return compare_under(old, new, under)
    return compare(old, new, vendors.known(project_of(project)), python, files)


def blame(
    image: str,
    package: str,
    *,
    context: str | None = None,
    pull: bool = False,
    progress: Progress | None = None,
    project: Project | str | Path | None = None,
    source: str | None = None,
    arch: str | None = None,
) -> list[api.Event]:
    """`package` may also be a collective library or a path."""
    from imgkit.inspection.blame import blame

    opened = open_image(image, source=source, arch=arch, context=context, pull=pull, progress=progress)
    return blame(opened, package, vendors.known(project_of(project)))


def size(
    image: str,
    *,
    source: str | None = None,
    arch: str | None = None,
    context: str | None = None,
    pull: bool = False,
    progress: Progress | None = None,
) -> api.Size:
    from imgkit.size.breakdown import measure

    return measure(open_image(image, source=source, arch=arch, context=context, pull=pull, progress=progress))


def fit(
    image: str,
    *,
    gpu: str | None = None,
    driver: str | None = None,
    uid: int | None = None,
    arch: str | None = None,
    host: bool = False,
    reread: bool = False,
    python: str | None = None,
    source: str | None = None,
    context: str | None = None,
    pull: bool = False,
    progress: Progress | None = None,
    project: Project | str | Path | None = None,
) -> api.Fit:
    """No verdict raises: see `verdict`. `host` asks the engine's host for what is not given.

    A stored report of the image answers in place of its layers, unless `reread` or `python` is set.
    """
    from imgkit.inspection.fit import fit as fit_image

    known, progress = vendors.known(project_of(project)), progress or Progress()
    asked = _host(known, gpu, driver, uid, arch)
    engine = Engine(context) if host else None
    asked = replace(asked, arch=arch or engine.arch) if engine else asked
    opening = functools.partial(open_image, image, source=source, context=context, pull=pull, progress=progress)
    opened = opening()
    if asked.cpu not in (None, opened.image.arch) and opened.image.identity.index:
        try:
            opened = opening(arch=asked.cpu)
        except ImgkitError as error:
            # That the index has no image for the host is an answer, and the judge gives it.
            if f" for {asked.cpu}" not in error.cause:
                raise
    if engine and opened.image.arch == asked.arch:
        asked = surveyed(asked, gpu_drivers(engine, opened.image if opened.engine else None), known)
    return fit_image(opened, asked, known, () if reread or python else _reports(opened, context, progress), python)


def _reports(opened: ImageReader, context: str | None, progress: Progress) -> Iterator[api.Report]:
    """This machine's, then those beside the image if it is read in a registry."""
    from imgkit.release import evidence
    from imgkit.verify import store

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


def _host(known: vendors.Platforms, gpu: str | None, driver: str | None, uid: int | None, arch: str | None) -> Host:
    try:
        return describe(known, gpu, driver, uid, arch)
    except InvalidError as error:
        raise UsageError(f"--{error.at}: {error}", advice=error.advice) from None


def try_image(
    image: str,
    args: Sequence[str] = (),
    *,
    env: Mapping[str, str] | None = None,
    mounts: Sequence[str] = (),
    gpu: str | None = None,
    driver: str | None = None,
    uid: int | None = None,
    read_only: bool = False,
    tmpfs: Sequence[str] = (),
    memory: str | None = None,
    shm_size: str | None = None,
    timeout: float = 120,
    context: str | None = None,
    pull: bool = False,
    progress: Progress | None = None,
    project: Project | str | Path | None = None,
) -> api.Trial:
    """A failure raises nothing: see `outcome`. No report is stored.

    `mounts` are written HOST:CONTAINER, and the two sizes like 512m or 2GiB. `gpu` and `driver` are simulated.
    """
    from imgkit.inspection.try_image import try_image
    from imgkit.verify.trial.gpus import simulated
    from imgkit.verify.trial.run import Start

    if not timeout > 0:
        raise UsageError("--timeout must be more than 0")
    if relative := [each for each in tmpfs if not each.startswith("/")]:
        raise UsageError(f"--tmpfs takes an absolute path, and not '{relative[0]}'")
    known = vendors.known(project_of(project))
    host = _host(known, gpu, driver, None, None)
    settings = ContainerSettings(
        gpu=simulated(host.gpus[0], host.driver, known, gpu) if gpu else None,
        user=None if uid is None else str(uid),
        mounts=Mounts().of(parsed(mounts)),
        memory=memory_bytes("--memory", memory),
        shared_memory=memory_bytes("--shm-size", shm_size),
        read_only=read_only,
        tmpfs=tuple(tmpfs),
    )
    engine, found = connect_and_obtain(context, image, pull, progress)
    start = Start(args=tuple(args), env=env or {}, timeout=timeout, settings=settings)
    return try_image(engine, found, start, known, host.driver)
