"""What `inspect --imports` adds. It runs the image's code: as the image's user, with no network and no privileges."""

from collections.abc import Sequence

from imgkit.engine.client import Engine
from imgkit.engine.container import ContainerSettings
from imgkit.facts import imports
from imgkit.facts.request import Request
from imgkit.util.errors import CheckError
from imgkit.util.findings import Finding
from imgkit.vendors import Platforms
from imgkit.verify.collect.collector import Collector
from imgkit.verify.trial.imports import Importer

_KIND, _TIMEOUT = "imports", 120
_CURE = "Run that import in the image to see its traceback. `imgkit blame` names the step that installed the package."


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
