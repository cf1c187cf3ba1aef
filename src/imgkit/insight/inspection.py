"""Gathers an image's stack and judges it. The container has no network and no privileges."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from imgkit.base.errors import CheckError
from imgkit.base.findings import Finding
from imgkit.engine.client import Engine
from imgkit.engine.container import ContainerSettings
from imgkit.engine.image import Image
from imgkit.facts import requests, stack
from imgkit.facts.asking import Request, run
from imgkit.facts.overview import Overview, Recorded
from imgkit.guest.probe.read.stack import Installed
from imgkit.guest.probe.run import manifest as manifest_facts
from imgkit.platforms import Platforms
from imgkit.rules.inquiry import Inquiry
from imgkit.rules.registry import RULES
from imgkit.verify import manifest, startup
from imgkit.verify.gather import Gathered, gather
from imgkit.verify.report import PatchOutcome

FORMAT = 1
_PYTHONS = ("python3", "python", "/opt/venv/bin/python", "/opt/conda/bin/python")


@dataclass(frozen=True)
class Library:
    """`owner` is the wheel or system package that it came with, if any."""

    path: str
    owner: str = ""


@dataclass(frozen=True, kw_only=True)
class Inspection:
    format: int = FORMAT
    image: str
    reference: str
    arch: str
    stack: stack.Stack
    faults: tuple[Finding, ...]
    notes: tuple[Finding, ...]
    patches: tuple[PatchOutcome, ...]
    libraries: tuple[Library, ...]


def _ask(
    engine: Engine, image: Image, python: str | None, known: Platforms, more: Sequence[Request[Any]]
) -> tuple[Installed, manifest.Manifest, Gathered]:
    of_stack, of_manifest = stack.request(known), Request(run(manifest_facts.gather), timeout=300)
    settings = ContainerSettings(user="0", confined=True)
    answers = gather(engine, image, [*more, of_stack, of_manifest], [python] if python else _PYTHONS, settings)
    if error := answers[of_stack].error:
        raise CheckError(f"the image cannot be read: {error}", advice="--python names another interpreter.")
    return answers[of_stack].facts, manifest.Manifest.read(answers[of_manifest]), answers


def stack_of(engine: Engine, image: Image, known: Platforms, python: str | None = None) -> stack.Stack:
    installed, recorded, _ = _ask(engine, image, python, known, [])
    return stack.read(installed, image, recorded.outcomes, known)


def inspect(engine: Engine, image: Image, reference: str, known: Platforms, python: str | None = None) -> Inspection:
    inquiry = Inquiry(RULES.values(), known)
    of_natives, of_start = inquiry.add(requests.native_libraries(known)), inquiry.add(startup.request(image))
    installed, recorded, answers = _ask(engine, image, python, known, inquiry.requests)
    natives, seen = answers[of_natives], stack.read(installed, image, recorded.outcomes, known)
    overview = Overview(
        stack=seen,
        installed=installed,
        start=startup.facts(engine, image, answers[of_start]),
        recorded=tuple(
            Recorded(entry["kind"], entry["name"], tuple(recorded.compare(entry, claims)))
            for entry, claims in recorded.entries
        ),
        known=known,
        unread="" if installed.python else natives.error,
    )
    findings = inquiry.findings(overview, answers.__getitem__)
    return Inspection(
        image=image.id,
        reference=reference,
        arch=image.arch,
        stack=seen,
        faults=tuple(each for each in findings if each.severity == "fault"),
        notes=tuple(each for each in findings if each.severity == "note"),
        patches=recorded.patches,
        libraries=tuple(
            Library(file.path, file.owners[0].name if file.owners else "")
            for file in (() if natives.error else natives.facts.files)
        ),
    )
