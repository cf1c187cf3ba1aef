from dataclasses import dataclass

from imgkit.checks.check import Scope, Test
from imgkit.checks.command import compare_output, imported
from imgkit.config import values
from imgkit.config.decoding import InvalidError, Text, key
from imgkit.config.embedded import RecipeFile
from imgkit.facts.comparison import Comparison
from imgkit.facts.request import Answer, Question, read, run
from imgkit.guest.probe.modules import ModuleFacts
from imgkit.guest.probe.read import source
from imgkit.guest.probe.run import python


@dataclass(frozen=True, kw_only=True)
class PythonTest(Test[ModuleFacts]):
    """Import a module in a new process, look for attributes, or run code."""

    kind = "python"
    shorthand = "import"
    module: values.Module | None = key("The module to import.", None, name="import")
    source: values.Module | None = key("A module to read instead, without importing anything.", None)
    attributes: tuple[values.Module, ...] = key("Dotted attribute paths that it must have.", ())
    code: Text | None = key("Code that must run without an exception.", None)
    script: RecipeFile | None = key("A file of the recipe to run likewise.", None)
    stdout: values.Regex | None = key("A regular expression to find in its output.", None)

    def __post_init__(self) -> None:
        if not (self.module or self.source or self.code or self.script):
            raise InvalidError("a python check needs 'import', 'source', 'code' or 'script'")
        if self.source and (self.module or self.code or self.script or self.stdout):
            raise InvalidError("'source' runs nothing, and goes with 'attributes' alone", at="source")
        if self.code and self.script:
            raise InvalidError("a python check has 'code' or 'script', not both", at="script")
        if self.attributes and not (self.module or self.source):
            raise InvalidError("'attributes' needs 'import' or 'source'", at="attributes")

    @property
    def relies_on(self) -> tuple[str, ...]:
        code = self.script.text() if self.script else self.code
        return (*filter(None, (self.module, self.source)), *imported(code or ""))

    @property
    def title(self) -> str:
        subject = self.module or self.source or (self.script.name if self.script else self.code) or ""
        return "python " + " ".join(subject.split())[:60]

    def question(self, scope: Scope) -> Question[ModuleFacts]:
        if self.source:
            return read(source.gather, self.source, self.attributes)
        code = self.script.text() if self.script else self.code
        return run(python.gather, self.module, self.attributes, code)

    def judge(self, answer: Answer[ModuleFacts], scope: Scope) -> list[Comparison]:
        facts = answer.facts
        comparisons = []
        if module := self.module or self.source:
            expected = "imports" if self.module else "has source"
            comparisons.append(Comparison(module, expected, facts.file or "a module with no file", True))
        comparisons += [Comparison(path, "present", seen.detail, seen.found) for path, seen in facts.attributes.items()]
        if self.code or self.script:
            comparisons.append(Comparison("code", "runs", "ran", True))
        return comparisons + compare_output("stdout", self.stdout, answer.stdout, scope)
