"""What `inspect --imports` adds. It runs the image's code: as the image's user, with no network and no privileges."""

from dataclasses import replace

from imgkit.base.errors import CheckError
from imgkit.base.findings import Finding
from imgkit.engine.client import Engine
from imgkit.engine.container import ContainerSettings
from imgkit.engine.image import Image
from imgkit.facts import imports
from imgkit.facts.asking import Request
from imgkit.insight.inspection import Inspection
from imgkit.platforms import Platforms
from imgkit.verify.gather import gather
from imgkit.verify.reading import PYTHONS

_KIND, _TIMEOUT = "imports", 120
_CURE = "Run that import in the image to see its traceback. `imgkit blame` names the step that installed the package."


def with_imports(found: Inspection, engine: Engine, image: Image, known: Platforms, python: str | None) -> Inspection:
    if not found.stack.python:  # not-inspected says so
        return found
    request = Request(imports.question(known, _TIMEOUT, (), ()), _TIMEOUT * imports.ROUNDS)
    answer = gather(engine, image, [request], [python] if python else PYTHONS, ContainerSettings(confined=True))[
        request
    ]
    if answer.error:
        raise CheckError(f"the image's packages cannot be imported: {answer.error}")
    faults, notes = list(found.faults), list(found.notes)
    for each in (each for each in answer.facts.tried if each.errors):
        subject, evidence = f"import {each.module}", imports.failure(each)
        if imports.wants_hardware(each, answer.facts, known):
            notes.append(Finding("note", _KIND, subject, f"needs its hardware: {evidence}", packages=(each.package,)))
        else:
            faults.append(Finding("fault", _KIND, subject, evidence, _CURE, packages=(each.package,)))
    return replace(found, faults=tuple(faults), notes=tuple(notes))
