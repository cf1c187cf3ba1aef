from dataclasses import dataclass, replace
from typing import Annotated

from imgkit.checks.check import Scope, Test
from imgkit.config import values
from imgkit.config.decoding import InvalidError, Pattern, key
from imgkit.facts.comparison import Comparison, compare_version
from imgkit.facts.request import Answer, Question, read
from imgkit.guest.probe.pkgdb import Kind, Package
from imgkit.guest.probe.read.package import gather
from imgkit.guest.support import canonical
from imgkit.util.package_versions import upstream


@dataclass(frozen=True, kw_only=True)
class PackageTest(Test[list[Package]]):
    """A Python, conda or system package is installed once, in the right version; or is absent."""

    kind = "package"
    shorthand = "name"
    name: Annotated[str, Pattern(r"[\w.*+-]+", "a package's name")] = key("Its name; with `absent`, * matches.")
    version: values.Specifier | None = key("A version or a range.", None)
    local: str | None = key("Text that the version must have after its +.", None)
    absent: bool = key("It must not be installed.", False)
    type: Kind | None = key("Where to look; by default in Python, then in conda, then in the system.", None)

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

    def question(self, scope: Scope) -> Question[list[Package]]:
        # Where the recipe installs Python's protobuf or cmake, the system's package of that name is no stand-in.
        is_pythons = "*" in self.name or (not self.absent and canonical(self.name) in scope.packages)
        return read(gather, self.name, self.type or ("python" if is_pythons else None))

    def judge(self, answer: Answer[list[Package]], scope: Scope) -> list[Comparison]:
        found = answer.facts
        if self.absent:
            listed = ", ".join(f"{each.name} {_shown(each)}" for each in found)
            return [Comparison(self.name, "not installed", listed or "not installed", not found)]
        if not found:
            return [Comparison(self.name, self.version or "installed", "not installed", False)]
        version = found[0].version
        if found[0].kind == "python":
            comparisons = [compare_version(self.name, version, self.version)]
        else:
            compared = compare_version(self.name, upstream(version), self.version)
            comparisons = [replace(compared, observed=_shown(found[0]))]
        if self.local:
            ok = self.local in version.partition("+")[2]
            comparisons.append(Comparison("local version", f"+{self.local}", version, ok))
        rivals = [each for each in found if each.metadata and each.where == found[0].where]
        if len({each.version for each in rivals}) > 1:
            comparisons.append(Comparison("metadata", "one", ", ".join(each.metadata for each in rivals), False))
        return comparisons


def _shown(package: Package) -> str:
    return package.version + ("" if package.kind == "python" else f" ({package.manager})")
