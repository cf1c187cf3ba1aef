"""A toolkit's own Python code, which declares no requirements, cannot be imported with the image's packages."""

from collections.abc import Iterator

from imgkit.facts.overview import Overview
from imgkit.facts.request import Request, read
from imgkit.guest.probe.read import application
from imgkit.guest.probe.read.application import Problem
from imgkit.rules.rule import Rule
from imgkit.util.findings import Finding
from imgkit.vendors import Platforms


def asks(known: Platforms) -> Request[dict[str, Problem | None]]:
    modules = [name for each in known.values() if each.toolkit for name in each.toolkit.python]
    return Request(read(application.of_toolkit, modules), timeout=300)


def judge(image: Overview, problems: dict[str, Problem | None]) -> Iterator[Finding]:
    for module, problem in ((module, problem) for module, problem in problems.items() if problem):
        platform = next(each for each in image.known.values() if each.toolkit and module in each.toolkit.python)
        evidence = f"is imported by the toolkit at a device's first use, which would end with: {problem.error}"
        cure = f"Install the {problem.wanted.partition('.')[0]} that this release of the toolkit is made for."
        companion = filter(None, [platform.torch.companion])
        yield RULE.fault(module, evidence, cure, packages=companion, imports=[module])


RULE = Rule("toolkit-python", judge, asks)
