"""Gathers an image's stack and judges it. The container has no network and no privileges."""

from dataclasses import dataclass

from imgkit import platforms
from imgkit.base.errors import CheckError
from imgkit.engine.client import Engine
from imgkit.engine.container import ContainerSettings
from imgkit.engine.image import Image
from imgkit.facts import stack
from imgkit.facts.asking import Answer, Question, Request
from imgkit.rules import native_faults, package_faults
from imgkit.rules.findings import Finding
from imgkit.verify import manifest, startup
from imgkit.verify.gather import gather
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
    engine: Engine, image: Image, python: str | None, more: list[Request]
) -> tuple[stack.Stack, manifest.Manifest, list[Answer]]:
    known = platforms.known()
    requests = [*more, stack.request(known), Request(Question("manifest", {}), timeout=300)]
    settings = ContainerSettings(user="0", confined=True)
    *answers, recorded = gather(engine, image, requests, [python] if python else _PYTHONS, settings).answers
    if answers[-1].error:
        raise CheckError(f"the image cannot be read: {answers[-1].error}", advice="--python names another interpreter.")
    found = manifest.Manifest.read(recorded)
    return stack.read(answers[-1].facts, image, found.outcomes, known), found, answers


def stack_of(engine: Engine, image: Image, python: str | None = None) -> stack.Stack:
    return _ask(engine, image, python, [])[0]


def inspect(engine: Engine, image: Image, reference: str, python: str | None = None) -> Inspection:
    known = platforms.known()
    arguments = {
        "supplied": [name for each in known.values() for name in each.driver_libraries],
        "given": [name for each in known.values() for name in each.driver_symbols],
        "vendor_folders": [name for each in known.values() if each.toolkit for name in each.toolkit.folders],
    }
    requests = [Request(Question("natives", arguments), timeout=900), Request(Question("metadata", {}), timeout=300)]
    seen, recorded, (natives, metadata, basics) = _ask(engine, image, python, requests)
    findings = _overwritten(recorded)
    if unstartable := startup.fault(engine, image):
        findings.append(Finding("fault", "entrypoint", (image.entrypoint + image.cmd)[0], *unstartable))
    if not seen.python:
        findings.append(Finding("note", "not-inspected", "native libraries and packages", natives.error))
    elif fault := natives.error or metadata.error:
        raise CheckError(f"the image cannot be read: {fault}")
    else:
        findings += native_faults.linking(natives.facts)
        findings += native_faults.collective_libraries(seen, known)
        findings += native_faults.toolkits(basics.facts)
        findings += package_faults.shared_files(metadata.facts)
        findings += package_faults.metadata(metadata.facts)
        findings += package_faults.vendors(seen, known)
        findings += package_faults.companions(seen, basics.facts["torch"], metadata.facts, known)
    return Inspection(
        image=image.id,
        reference=reference,
        arch=image.arch,
        stack=seen,
        faults=tuple(each for each in findings if each.severity == "fault"),
        notes=tuple(each for each in findings if each.severity == "note"),
        patches=recorded.patches,
        libraries=tuple(
            Library(file["path"], next((owner["name"] for owner in file["owners"]), ""))
            for file in natives.facts.get("files", ())
        ),
    )


def _overwritten(recorded: manifest.Manifest) -> list[Finding]:
    return [
        Finding(
            "fault",
            "lost-patch",
            f"{entry['kind']} {entry['name']}",
            f"{seen.subject}: {seen.observed}",
            "Apply it after that step.",
        )
        for entry, claims in recorded.entries
        for seen in recorded.compare(entry, claims)
        if not seen.ok and entry["kind"] in ("patch", "shim")
    ]
