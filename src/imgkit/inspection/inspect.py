"""`imgkit inspect`: gathers an image's stack, runs the rules, and with `--imports` imports its packages."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from imgkit.engine.client import Engine
from imgkit.engine.container import ContainerSettings
from imgkit.facts import imports, shared_requests, stack
from imgkit.facts.overview import Overview, Recorded
from imgkit.facts.request import Request, read
from imgkit.guest.probe.read import manifest as manifest_facts
from imgkit.image.reader import ImageReader
from imgkit.rules.builtin import RULES
from imgkit.rules.runner import RuleRunner
from imgkit.util.errors import CheckError
from imgkit.util.findings import Finding
from imgkit.vendors import Platforms
from imgkit.verify.collect.collector import Collector, Gathered
from imgkit.verify.collect.overview import UnreadableError, examine
from imgkit.verify.manifest import Manifest
from imgkit.verify.report import PatchOutcome
from imgkit.verify.trial.imports import Importer

FORMAT = 1
_KIND, _TIMEOUT = "imports", 120
_CURE = "Run that import in the image to see its traceback. `imgkit blame` names the step that installed the package."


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


def _examine(
    collector: Collector, known: Platforms, more: Sequence[Request[Any]], deep: bool = True
) -> tuple[Overview, Manifest, Gathered]:
    of_manifest = Request(read(manifest_facts.gather), timeout=300, as_built=True)
    try:
        overview, answers = examine(collector, known, [*more, of_manifest], deep)
    except UnreadableError as error:
        raise CheckError(error.cause, advice="--python names another interpreter.") from None
    recorded = Manifest.read(answers[of_manifest])
    entries = tuple(Recorded(each.kind, each.name, tuple(recorded.compare(each))) for each in recorded.records)
    seen = replace(overview.stack, patches=recorded.outcomes)
    return replace(overview, stack=seen, recorded=entries), recorded, answers


def stack_of(opened: ImageReader, known: Platforms, python: str | None = None, outside: bool = False) -> stack.Stack:
    return _examine(Collector.of(opened, python, outside), known, [], deep=False)[0].stack


def inspect(opened: ImageReader, known: Platforms, python: str | None = None, imports: bool = False) -> Inspection:
    """With `imports`, the packages that have compiled code are imported too, which needs the engine."""
    collector = Collector.of(opened, python)
    runner = RuleRunner(RULES.values(), known)
    of_natives = runner.add(shared_requests.native_libraries(known))
    overview, recorded, answers = _examine(collector, known, runner.requests)
    natives, seen = answers[of_natives], overview.stack
    findings = runner.findings(overview, answers.__getitem__)
    if imports and opened.engine and seen.python:  # without Python, not-inspected says so
        findings = with_imports(findings, opened.engine, collector, known)
    return Inspection(
        image=opened.image.id,
        reference=opened.name,
        arch=opened.image.arch,
        stack=seen,
        faults=tuple(each for each in findings if each.severity == "fault"),
        notes=tuple(each for each in findings if each.severity == "note"),
        patches=recorded.patches,
        libraries=tuple(
            Library(file.path, file.owners[0].name if file.owners else "")
            for file in (() if natives.error else natives.facts.files)
        ),
    )


def with_imports(findings: Sequence[Finding], engine: Engine, looking: Collector, known: Platforms) -> list[Finding]:
    """Less the faults that an import disproves."""
    settings = ContainerSettings(confined=True)
    collector = Collector(engine, looking.image, looking.pythons, settings, environment=looking.environment)
    answer = collector.one(Request(imports.question(known, _TIMEOUT, (), ()), _TIMEOUT * imports.ROUNDS))
    if answer.error:
        raise CheckError(f"the image's packages cannot be imported: {answer.error}")
    doubted = (name for each in findings if each.severity == "fault" for name in each.imports)
    working = Importer(collector, known, _TIMEOUT, {}, ()).working(doubted)
    found = [each for each in findings if not (each.imports and working.issuperset(each.imports))]
    for each in (each for each in answer.facts.tried if each.errors):
        subject, evidence = f"import {each.module}", imports.failure(each)
        if imports.wants_hardware(each, answer.facts, known):
            found.append(Finding("note", _KIND, subject, f"needs its hardware: {evidence}", packages=(each.package,)))
        else:
            found.append(Finding("fault", _KIND, subject, evidence, _CURE, packages=(each.package,)))
    return found
