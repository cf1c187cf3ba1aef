from dataclasses import dataclass
from fnmatch import fnmatchcase

from imgkit.checks.check import Scope, Test
from imgkit.checks.collective import Consumer
from imgkit.config.decoding import key
from imgkit.config.values import Location
from imgkit.facts.comparison import Comparison
from imgkit.facts.request import Answer, Question, read
from imgkit.guest.probe.read.elf import ElfFacts, Symbols, Unresolved, gather


@dataclass(frozen=True, kw_only=True)
class ElfTest(Test[ElfFacts]):
    """What a native file exports and needs, and that all of it resolves against what would really load."""

    kind = "elf"
    shorthand = "path"
    path: Location = key("An absolute path, or package:NAME/path; * matches one file.")
    exports: tuple[str, ...] = key("Symbols that it must define; C++ names may be demangled.", ())
    not_exports: tuple[str, ...] = key("Symbols that it must not define.", ())
    not_imports: tuple[str, ...] = key("Symbols that it must not use; * matches.", ())
    needs: tuple[str, ...] = key("Libraries that it must name; libx.so covers libx.so.2.", ())
    not_needs: tuple[str, ...] = key("Libraries that it must not name.", ())
    resolves: bool = key("Every library, version and symbol that it needs must be found.", True)
    after: tuple[Consumer, ...] = key("Packages or files that the process has loaded before.", ())
    supplied: tuple[str, ...] = key("Libraries that come at run time, beside the platform's driver.", ())

    @property
    def relies_on(self) -> tuple[str, ...]:
        return (self.path, *self.after) if self.resolves else ()

    @property
    def title(self) -> str:
        return f"elf {self.path}"

    def question(self, scope: Scope) -> Question[ElfFacts]:
        return read(
            gather,
            self.path,
            exports=self.exports + self.not_exports,
            imports=self.not_imports,
            after=self.after,
            supplied=self.supplied + scope.platform.driver_libraries,
            given=scope.platform.driver_symbols,
            resolves=self.resolves,
        )

    def judge(self, answer: Answer[ElfFacts], scope: Scope) -> list[Comparison]:
        facts = answer.facts
        if facts.unreadable:
            return [Comparison(self.path, "an ELF file", facts.unreadable, False)]
        comparisons = [Comparison(self.path, "an ELF file", "an ELF file", True)]
        for names, table, wanted in (
            (self.exports, "exports", True),
            (self.not_exports, "exports", False),
            (self.not_imports, "imports", False),
        ):
            for name in names:
                found = (facts.exports if table == "exports" else facts.imports)[name]
                observed = _some(found) if found.total else "absent"
                comparisons.append(
                    Comparison(
                        f"{table} {name}", "present" if wanted else "absent", observed, bool(found.total) == wanted
                    )
                )
        for names, wanted in ((self.needs, True), (self.not_needs, False)):
            for name in names:
                named = [each for each in facts.needed if fnmatchcase(each, name) or fnmatchcase(each, name + ".*")]
                observed = ", ".join(named) or f"not among {', '.join(facts.needed) or 'its needs'}"
                comparisons.append(
                    Comparison(f"needs {name}", "named" if wanted else "not named", observed, bool(named) == wanted)
                )
        return comparisons + (_judge_gaps(facts.unresolved) if facts.unresolved else [])


def _some(symbols: Symbols) -> str:
    more = symbols.total - len(symbols.names[:5])
    return ", ".join(symbols.names[:5]) + (f" and {more} more" if more else "")


def _judge_gaps(gaps: Unresolved) -> list[Comparison]:
    missing = [f"{name}, needed by {needer}" for name, needer in (gaps.libraries | gaps.versions).items()]
    if missing:  # their symbols would be missing too, and say nothing more
        return [Comparison("libraries", "all found", "missing " + "; ".join(missing), False)]
    undefined = gaps.symbols.total
    observed = f"undefined: {_some(gaps.symbols)}" if undefined else f"all resolve in {gaps.loaded} files"
    return [Comparison("symbols", "all resolve", observed, not undefined)]
