from dataclasses import dataclass
from typing import Annotated

from imgkit.checks.check import Scope, Test
from imgkit.config.decoding import Pattern, key
from imgkit.facts import imports
from imgkit.facts.comparison import Comparison
from imgkit.facts.request import Answer, Question
from imgkit.guest.probe.run.imports import Import, Imports

_Name = Annotated[str, Pattern(r"\w[\w.-]*", "a package's or a module's name")]


@dataclass(frozen=True, kw_only=True)
class ImportsTest(Test[Imports]):
    """Each package with compiled code, and each that the recipe names, can be imported."""

    kind = "imports"
    rounds = imports.ROUNDS
    excepted: tuple[_Name, ...] = key("Packages or modules to leave out.", (), name="except")

    def question(self, scope: Scope) -> Question[Imports]:
        return imports.question(scope.known, scope.timeout, scope.packages, self.excepted)

    def judge(self, answer: Answer[Imports], scope: Scope) -> list[Comparison]:
        return [_compare(each, answer.facts, scope) for each in answer.facts.tried]


def _compare(tried: Import, facts: Imports, scope: Scope) -> Comparison:
    if not tried.errors:
        return Comparison(tried.module, "imports", "imports", True)
    if imports.wants_hardware(tried, facts, scope.known):
        return Comparison(tried.module, "imports", f"needs its hardware: {imports.failure(tried)}", False, True)
    return Comparison(tried.module, "imports", imports.failure(tried), False)
