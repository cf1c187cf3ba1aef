from dataclasses import dataclass
from posixpath import dirname
from typing import Annotated

from imgkit.checks.check import Scope, Test
from imgkit.config import values
from imgkit.config.decoding import InvalidError, Pattern, key
from imgkit.facts.comparison import Comparison, compare_version
from imgkit.facts.request import Answer, Question, read
from imgkit.guest.probe.distributions import Distribution
from imgkit.guest.probe.read.package import gather


@dataclass(frozen=True, kw_only=True)
class PackageTest(Test[list[Distribution]]):
    """A Python distribution is installed once, in the right version; or is absent."""

    kind = "package"
    shorthand = "name"
    name: Annotated[str, Pattern(r"[\w.*-]+", "a package's name")] = key("Its name; with `absent`, * matches.")
    version: values.Specifier | None = key("A version or a range.", None)
    local: str | None = key("Text that the version must have after its +.", None)
    absent: bool = key("It must not be installed.", False)

    def __post_init__(self) -> None:
        if self.absent and (self.version or self.local):
            raise InvalidError("an absent package has no version", at="absent")
        if "*" in self.name and not self.absent:
            raise InvalidError("a * in the name goes with 'absent: true'", at="name")

    @property
    def relies_on(self) -> tuple[str, ...]:
        return () if self.absent else (self.name,)

    @property
    def title(self) -> str:
        return f"{'no ' if self.absent else ''}package {self.name}"

    def question(self, scope: Scope) -> Question[list[Distribution]]:
        return read(gather, self.name)

    def judge(self, answer: Answer[list[Distribution]], scope: Scope) -> list[Comparison]:
        found = answer.facts
        if self.absent:
            listed = ", ".join(f"{each.name} {each.version}" for each in found)
            return [Comparison(self.name, "not installed", listed or "not installed", not found)]
        if not found:
            return [Comparison(self.name, self.version or "installed", "not installed", False)]
        version = found[0].version
        comparisons = [compare_version(self.name, version, self.version)]
        if self.local:
            ok = self.local in version.partition("+")[2]
            comparisons.append(Comparison("local version", f"+{self.local}", version, ok))
        rivals = [each for each in found if dirname(each.folder) == dirname(found[0].folder)]
        if len({each.version for each in rivals}) > 1:
            comparisons.append(Comparison("metadata", "one", ", ".join(each.folder for each in rivals), False))
        return comparisons
