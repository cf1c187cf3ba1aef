"""The application's code lacks a module, a name or a program where a start does not reach, as in a handler."""

from collections.abc import Iterator

from imgkit.facts.overview import Overview
from imgkit.guest.probe.module_source import ALWAYS, CALLED
from imgkit.rules.entrypoint import cure_of, disproof_of
from imgkit.rules.rule import Rule
from imgkit.util.findings import Finding


def judge(image: Overview, _: None) -> Iterator[Finding]:
    told = set()
    for code in image.start.code:
        for problem in (each for each in code.application.problems if each.when != ALWAYS):
            if problem.wanted not in told:
                told.add(problem.wanted)
                is_certain = problem.when == CALLED and not code.doubt
                evidence = f"{problem.error}, once the application is in use" + f" ({problem.place})" * bool(
                    problem.place
                )
                evidence += "" if is_certain else "; that fails if the function is ever called"
                finding = RULE.fault if is_certain else RULE.note
                yield finding(problem.wanted, evidence, cure_of(problem), imports=disproof_of(problem))


RULE = Rule("missing-import", judge)
