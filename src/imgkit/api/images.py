"""Looking inside any image."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from imgkit import vendors
from imgkit.api.recipes import in_force
from imgkit.config.project import Project
from imgkit.util.errors import UsageError
from imgkit.util.progress import Progress

if TYPE_CHECKING:
    from imgkit.engine.client import Engine
    from imgkit.engine.image import Image
    from imgkit.facts.size import Size
    from imgkit.inspection.history import Event
    from imgkit.inspection.inspect import Inspection
    from imgkit.inspection.stack_diff import Change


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
