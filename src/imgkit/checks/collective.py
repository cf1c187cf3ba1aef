from dataclasses import dataclass
from typing import Annotated

from imgkit.checks.check import Scope, Test
from imgkit.config import values
from imgkit.config.decoding import InvalidError, Pattern, key
from imgkit.config.values import Location
from imgkit.facts import collectives, vendor
from imgkit.facts.comparison import Comparison, compare_version
from imgkit.facts.request import Answer, Question, run
from imgkit.guest.probe.read.collective import Copies
from imgkit.guest.probe.run.collective import gather
from imgkit.util import versions
from imgkit.util.errors import suggest
from imgkit.vendors.platform import Collective

Consumer = Annotated[str, Pattern(r"/.+|\w+(\.\w+)*", "a Python package or an absolute path")]


@dataclass(frozen=True, kw_only=True)
class Built:
    """Where the version at build time is recorded. The library may not be older."""

    shorthand = "file"
    file: Location = key("An absolute path, or package:NAME/path.")
    pattern: values.Regex = key("Its first group is the version, dotted or as NCCL's number.", r"(\d[\d.]*)")
    exact_below: values.Version | None = key("Built with a version below this, it must be that very one.", None)

    def __post_init__(self) -> None:
        if "(" not in self.pattern:
            raise InvalidError("'pattern' needs a group in ( ) for the version", at="pattern")


@dataclass(frozen=True, kw_only=True)
class CollectiveTest(Test[Copies]):
    """Which copy of a collective library would load, and what that copy says its version is."""

    kind = "collective"
    shorthand = "library"
    library: values.Slug = key("nccl, rccl, hccl, ixccl, or that of a platform of your own.")
    version: str | None = key("A version or a range.", None)
    consumer: Consumer | None = key("The package or file that loads it; by default torch, or else the loader.", None)
    after: tuple[Consumer, ...] = key("What the process has loaded before the consumer.", ())
    built: Built | None = key(Built.__doc__ or "", None)

    @property
    def relies_on(self) -> tuple[str, ...]:
        return (self.library, self.consumer or "torch", *self.after)

    @property
    def title(self) -> str:
        return f"collective {self.library}" + (f" for {self.consumer}" if self.consumer else "")

    def _table(self, scope: Scope) -> tuple[Collective, str]:
        own = scope.platform.collective
        owner = scope.platform if own and own.name == self.library else scope.known.with_collective(self.library)
        if not owner or not owner.collective:
            names = {each.collective.name for each in scope.known.values() if each.collective}
            raise InvalidError(f"no collective library is named '{self.library}'", advice=suggest(self.library, names))
        return owner.collective, owner.version_order

    def validate(self, scope: Scope) -> None:
        vendor.validate_range(self.version, self._table(scope)[1])

    def question(self, scope: Scope) -> Question[Copies]:
        return run(gather, self._table(scope)[0], self.consumer, self.after, self.built)

    def judge(self, answer: Answer[Copies], scope: Scope) -> list[Comparison]:
        facts, (library, order) = answer.facts, self._table(scope)
        copies = collectives.copies(library, facts)
        if not copies or not copies[0].loads:
            return [Comparison(self.library, "a copy that loads", _why_none(facts, copies), False)]
        used, others = copies[0], copies[1:]
        expected = f"under {library.under}" if library.under else "a copy that loads"
        comparisons = [Comparison("library", expected, f"{used.path} ({used.loads})", not used.foreign)]
        if used.fault or not used.version:
            banner = f"; its banner says {used.version}" if used.version else ""
            return [
                *comparisons,
                Comparison(self.library, "tells its version", f"{used.path} {used.fault}{banner}", False),
            ]
        comparisons.append(compare_version(self.library, used.version, self.version, order))
        comparisons += [
            Comparison(who, f"{used.version}, as the library says", claimed, False)
            for who, claimed in used.disagreements
        ]
        if self.built:
            comparisons.append(self._compare_built(self.built, facts.built, used.version, order))
        if differing := [
            f"{copy.path} ({copy.version or copy.fault})" for copy in others if copy.version != used.version
        ]:
            comparisons.append(
                Comparison("other copies", "none of another version", ", ".join(differing), False, advisory=True)
            )
        return comparisons

    @staticmethod
    def _compare_built(built: Built, recorded: str | None, version: str, order: str) -> Comparison:
        if not recorded:
            return Comparison("version at build time", f"in {built.file}", "not recorded", False)
        recorded = collectives.from_code(int(recorded)) if recorded.isdigit() else recorded
        try:
            exact = built.exact_below and versions.satisfies(recorded, f"<{built.exact_below}", order)
        except ValueError as error:
            return Comparison("version at build time", "a version", str(error), False)
        return compare_version("against the build", version, f"{'==' if exact else '>='}{recorded}", order)


def _why_none(facts: Copies, copies: list[collectives.Copy]) -> str:
    there = ", ".join(copy.path for copy in copies)
    if not copies:
        return "none found on the loader's path, in a wheel or in the vendor's folders"
    if not facts.consumer:
        return f"none is on the loader's path, so name a `consumer`; the copies are {there}"
    if not facts.consumer_found:
        return f"{facts.consumer} is not installed"
    if not facts.wants:
        return f"no native file of {facts.consumer} links it"
    return f"{facts.consumer} needs {facts.wants} and would not find it; the copies are {there}"
