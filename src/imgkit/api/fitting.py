"""Whether an image will run on a host."""

from __future__ import annotations

import functools
from collections.abc import Iterator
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
    from imgkit.image.reader import ImageReader
    from imgkit.inspection.fit import Fit
    from imgkit.verify.report import Report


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
) -> Fit:
    """No verdict raises: see `verdict`. `host` asks the engine's host for what is not given.

    A stored report of the image answers in place of its layers, unless `reread` or `python` is set.
    """
    from imgkit.engine.client import Engine
    from imgkit.engine.devices import gpu_drivers
    from imgkit.fit.host import describe, surveyed
    from imgkit.image.resolve import open_image
    from imgkit.inspection.fit import fit as fit_image

    known, progress = vendors.known(in_force(project)), progress or Progress()
    try:
        asked = describe(known, gpu, driver, uid, arch)
    except InvalidError as error:
        raise UsageError(f"--{error.at}: {error}", advice=error.advice) from None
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


def _reports(opened: ImageReader, context: str | None, progress: Progress) -> Iterator[Report]:
    """This machine's, then those beside the image if it is read in a registry."""
    from imgkit.engine.registries import registries_of
    from imgkit.image.archives import on_disk
    from imgkit.registry.reference import Reference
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
