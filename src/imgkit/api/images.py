"""Looking inside any image, and starting it."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from imgkit import vendors
from imgkit.api.recipes import in_force
from imgkit.config.decoding import InvalidError
from imgkit.config.project import Project
from imgkit.util.errors import ImgkitError, ReleaseError, UsageError
from imgkit.util.progress import Progress

if TYPE_CHECKING:
    from imgkit.engine.client import Engine
    from imgkit.engine.image import Image
    from imgkit.facts.size import Size
    from imgkit.facts.trial import Trial
    from imgkit.image.reader import ImageReader
    from imgkit.inspection.blame import Event
    from imgkit.inspection.fit import Fit
    from imgkit.inspection.inspect import Inspection
    from imgkit.inspection.stack_diff import Change
    from imgkit.verify.report import Report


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
) -> Inspection:
    """Faults raise nothing: see `faults`. `imports` also imports each package that has compiled code, in the engine.

    `image` is a reference, an archive or an OCI layout. `source` is engine or registry, for a reference.
    """
    from imgkit.image.resolve import open_image
    from imgkit.inspection.inspect import inspect as inspect_image

    if imports and source == "registry":
        raise UsageError("--imports runs the image's code in the engine, and --from registry leaves the engine out")
    source = source or ("engine" if imports else None)
    opened = open_image(image, source=source, arch=arch, context=context, pull=pull, progress=progress)
    return inspect_image(opened, vendors.known(in_force(project)), python, imports)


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
) -> list[Change]:
    """Without `files`, files and GPU code are left out. With `under`, there is only each file below that path."""
    from imgkit.image.resolve import open_image
    from imgkit.inspection.diff import compare, compare_under

    if under is not None and not files:
        raise UsageError("--under lists files, and --no-files leaves them out")
    old, new = (
        open_image(each, source=source, arch=arch, context=context, pull=pull, progress=progress)
        for each in (before, after)
    )
    if under is not None:
        return compare_under(old, new, under)
    return compare(old, new, vendors.known(in_force(project)), python, files)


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
) -> list[Event]:
    """`package` may also be a collective library or a path."""
    from imgkit.image.resolve import open_image
    from imgkit.inspection import blame as blaming

    opened = open_image(image, source=source, arch=arch, context=context, pull=pull, progress=progress)
    return blaming.blame(opened, package, vendors.known(in_force(project)))


def size(
    image: str,
    *,
    source: str | None = None,
    arch: str | None = None,
    context: str | None = None,
    pull: bool = False,
    progress: Progress | None = None,
) -> Size:
    from imgkit.image.resolve import open_image
    from imgkit.size.breakdown import measure

    return measure(open_image(image, source=source, arch=arch, context=context, pull=pull, progress=progress))


def in_engine(context: str | None, name: str, pull: bool, progress: Progress | None) -> tuple[Engine, Image]:
    from imgkit.engine.client import Engine
    from imgkit.engine.pull import obtain

    engine = Engine(context)
    return engine, obtain(engine, name, pull, progress or Progress())


def try_image(
    image: str,
    args: Sequence[str] = (),
    *,
    env: Mapping[str, str] | None = None,
    mounts: Sequence[str] = (),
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
) -> Trial:
    """A failure raises nothing: see `outcome`. No report is stored.

    `mounts` are written HOST:CONTAINER, and the two sizes like 512m or 2GiB. What is given here goes over the `pod`'s.
    """
    from imgkit.config.mounts import parsed
    from imgkit.config.values import memory_bytes
    from imgkit.engine.container import ContainerSettings
    from imgkit.inspection.try_image import try_image
    from imgkit.kubernetes import objects
    from imgkit.kubernetes import pod as pods
    from imgkit.verify.model import Model
    from imgkit.verify.mounts import Mounts
    from imgkit.verify.trial.run import Start

    if not timeout > 0:
        raise UsageError("--timeout must be more than 0")
    if relative := [each for each in tmpfs if not each.startswith("/")]:
        raise UsageError(f"--tmpfs takes an absolute path, and not '{relative[0]}'")
    settings = ContainerSettings(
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
    engine, found = in_engine(context, image, pull, progress)
    start = Start(args=tuple(args), env=env or {}, timeout=timeout, settings=settings)
    return try_image(engine, found, start, vendors.known(in_force(project)), workload, wanted)
