"""Looking inside any image."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from imgkit import platforms
from imgkit.api.recipes import in_force
from imgkit.base.errors import UsageError
from imgkit.base.progress import Progress
from imgkit.config.project import Project

if TYPE_CHECKING:
    from imgkit.engine.client import Engine
    from imgkit.engine.image import Image
    from imgkit.facts.size import Size
    from imgkit.insight.changes import Change
    from imgkit.insight.history import Event
    from imgkit.insight.inspection import Inspection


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
    from imgkit.insight import inspection
    from imgkit.layers.opening import open_image

    if imports and source == "registry":
        raise UsageError("--imports runs the image's code in the engine, and --from registry leaves the engine out")
    source = source or ("engine" if imports else None)
    opened = open_image(image, source=source, arch=arch, context=context, pull=pull, progress=progress)
    return inspection.inspect(opened, platforms.known(in_force(project)), python, imports)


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
    from imgkit.insight import comparing
    from imgkit.layers.opening import open_image

    if under is not None and not files:
        raise UsageError("--under lists files, and --no-files leaves them out")
    old, new = (
        open_image(each, source=source, arch=arch, context=context, pull=pull, progress=progress)
        for each in (before, after)
    )
    if under is not None:
        return comparing.compare_under(old, new, under)
    return comparing.compare(old, new, platforms.known(in_force(project)), python, files)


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
    from imgkit.insight import blame as blaming
    from imgkit.layers.opening import open_image

    opened = open_image(image, source=source, arch=arch, context=context, pull=pull, progress=progress)
    return blaming.blame(opened, package, platforms.known(in_force(project)))


def size(
    image: str,
    *,
    source: str | None = None,
    arch: str | None = None,
    context: str | None = None,
    pull: bool = False,
    progress: Progress | None = None,
) -> Size:
    from imgkit.layers.opening import open_image
    from imgkit.size.measuring import measure

    return measure(open_image(image, source=source, arch=arch, context=context, pull=pull, progress=progress))


def in_engine(context: str | None, name: str, pull: bool, progress: Progress | None) -> tuple[Engine, Image]:
    from imgkit.engine.client import Engine
    from imgkit.engine.obtain import obtain

    engine = Engine(context)
    return engine, obtain(engine, name, pull, progress or Progress())
