"""Starting any image."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from imgkit import vendors
from imgkit.api.images import in_engine
from imgkit.api.recipes import in_force
from imgkit.config.project import Project
from imgkit.util.errors import UsageError
from imgkit.util.progress import Progress

if TYPE_CHECKING:
    from imgkit.facts.trial import Trial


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
    timeout: float = 120,
    context: str | None = None,
    pull: bool = False,
    progress: Progress | None = None,
    project: Project | str | Path | None = None,
) -> Trial:
    """A failure raises nothing: see `outcome`. No report is stored.

    `mounts` are written HOST:CONTAINER, and the two sizes like 512m or 2GiB.
    """
    from imgkit.config.mounts import parsed
    from imgkit.config.sizes import memory_bytes
    from imgkit.engine.container import ContainerSettings
    from imgkit.inspection.try_image import try_image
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
    engine, found = in_engine(context, image, pull, progress)
    start = Start(args=tuple(args), env=env or {}, timeout=timeout, settings=settings)
    return try_image(engine, found, start, vendors.known(in_force(project)))
