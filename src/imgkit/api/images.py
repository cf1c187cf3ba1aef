"""Looking inside any image, and starting it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from imgkit import api, vendors
from imgkit.api.project import project_of
from imgkit.config.decoding import InvalidError
from imgkit.config.mounts import parsed
from imgkit.config.project import Project
from imgkit.config.values import memory_bytes, seconds_in
from imgkit.engine.container import ContainerSettings
from imgkit.engine.pull import connect_and_obtain
from imgkit.fit.host import describe, find
from imgkit.image.archives import on_disk
from imgkit.image.resolve import in_engine, open_image
from imgkit.registry.reference import Reference
from imgkit.util.errors import UsageError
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
    pull_size: bool = False,
) -> list[api.Change]:
    """Without `files`, files and GPU code are left out. With `under`, there is only each file below that path.

    `pull_size` adds what a node with the first image must download.
    """
    from imgkit.inspection.diff import compare, compare_under

    if under is not None and not files:
        raise UsageError("--under lists files, and --no-files leaves them out")
    old, new = (
        open_image(each, source=source, arch=arch, context=context, pull=pull, progress=progress)
        for each in (before, after)
    )
    if under is not None:
        return compare_under(old, new, under)
    return compare(old, new, vendors.known(project_of(project)), python, files, pull_size)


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
    gpus: Sequence[str] = (),
    project: Project | str | Path | None = None,
) -> api.Size:
    """With `gpus`, `prunable` says how much `repack` would leave out for them."""
    from imgkit.size.breakdown import measure

    targets = _targets(gpus, project)
    return measure(open_image(image, source=source, arch=arch, context=context, pull=pull, progress=progress), targets)


def repack(
    image: str,
    to: str,
    *,
    like: str | None = None,
    gpus: Sequence[str] = (),
    caches: bool = True,
    base: bool = False,
    source: str | None = None,
    arch: str | None = None,
    context: str | None = None,
    progress: Progress | None = None,
    project: Project | str | Path | None = None,
) -> api.Repacked:
    """`to` is in the registry that it names, or else in the engine. The new image has no report until it is verified.

    Kernel files that none of `gpus` can use are left out, and without `caches` so are installers' caches.
    """
    from imgkit.inspection.repack import destination_of, repack
    from imgkit.repack.run import Plan

    targets, is_remote = _targets(gpus, project), destination_of(to)[1]
    opened = open_image(image, source=source, arch=arch, context=context, progress=progress)
    # Only its registry has the very blobs that nodes have.
    where = "registry" if like and is_remote and not on_disk(like) and Reference.parse(like).has_host else None
    earlier = open_image(like, source=where, arch=opened.image.arch, context=context) if like else None
    plan = Plan(base=base, gpus=targets, without_caches=not caches, like=earlier)
    return repack(opened, to, plan, context, progress or Progress())


def bisect_images(
    good: str,
    bad: str,
    command: Sequence[str] = (),
    *,
    env: Mapping[str, str] | None = None,
    mounts: Sequence[str] = (),
    limit: str | None = None,
    arch: str | None = None,
    context: str | None = None,
    progress: Progress | None = None,
    project: Project | str | Path | None = None,
) -> api.Bisection:
    """`command` runs with no entrypoint and no network, and fails unless it exits 0. With none, the trial decides."""
    from imgkit.bisection import checks, run
    from imgkit.engine.client import Engine
    from imgkit.engine.pull import obtain
    from imgkit.verify.collect.entrypoint import is_bare

    progress, seconds, listed = progress or Progress(), seconds_in(limit), Mounts().of(parsed(mounts))
    engine = Engine(context)
    new = in_engine(engine, obtain(engine, bad, False, progress, arch), bad, progress)
    if not command and is_bare(new.image):
        raise UsageError(f"{bad} has no command of its own to try", advice="Give one after `--`.")
    old = in_engine(engine, obtain(engine, good, False, progress, new.image.arch), good, progress)
    check = checks.of_command(engine, command, env or {}, listed, vendors.known(project_of(project)))
    return run.bisect(engine, old, new, check, lambda: old.image, seconds, progress, bad)


def _targets(gpus: Sequence[str], project: Project | str | Path | None) -> tuple[str, ...]:
    try:
        return tuple(find(each, vendors.known(project_of(project))).target for each in gpus)
    except InvalidError as error:
        raise UsageError(f"--gpu: {error}", advice=error.advice) from None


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
    pod: str | Path | None = None,
    container: str | None = None,
    model: str | Path | None = None,
    timeout: float = 120,
    context: str | None = None,
    pull: bool = False,
    progress: Progress | None = None,
    project: Project | str | Path | None = None,
) -> api.Trial:
    """A failure raises nothing: see `outcome`. No report is stored.

    `mounts` are written HOST:CONTAINER, and the two sizes like 512m or 2GiB. `gpu` and `driver` are simulated.
    What is given here goes over the `pod`'s.
    """
    from imgkit.inspection.try_image import try_image
    from imgkit.kubernetes import objects
    from imgkit.kubernetes import pod as pods
    from imgkit.verify.model import Model
    from imgkit.verify.trial.gpus import simulated
    from imgkit.verify.trial.run import Start

    if not timeout > 0:
        raise UsageError("--timeout must be more than 0")
    if relative := [each for each in tmpfs if not each.startswith("/")]:
        raise UsageError(f"--tmpfs takes an absolute path, and not '{relative[0]}'")
    known = vendors.known(project_of(project))
    try:
        host = describe(known, gpu, driver, None, None)
    except InvalidError as error:
        raise UsageError(f"--{error.at}: {error}", advice=error.advice) from None
    settings = ContainerSettings(
        gpu=simulated(host.gpus[0], host.driver, known, gpu) if gpu else None,
        user=None if uid is None else str(uid),
        mounts=Mounts().of(parsed(mounts)),
        memory=memory_bytes("--memory", memory),
        shared_memory=memory_bytes("--shm-size", shm_size),
        read_only=read_only,
        tmpfs=tuple(tmpfs),
    )
    if container and not pod:
        raise UsageError("--container chooses among those of --pod, which is not given")
    workload = pods.of(objects.read(pod), image, container, env) if pod else None
    wanted = Model.at(model) if model else None
    engine, found = connect_and_obtain(context, image, pull, progress)
    start = Start(args=tuple(args), env=env or {}, timeout=timeout, settings=settings)
    return try_image(engine, found, start, known, workload, wanted, host.driver)
