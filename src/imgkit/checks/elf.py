from dataclasses import dataclass
from fnmatch import fnmatchcase

from imgkit.checks.check import Test
from imgkit.checks.collective import Consumer
from imgkit.config.shape import key
from imgkit.config.values import Location
from imgkit.facts.asking import Answer, Facts, Question
from imgkit.facts.comparison import Comparison
from imgkit.platforms import Platform


@dataclass(frozen=True, kw_only=True)
class ElfTest(Test):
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
    def title(self) -> str:
        return f"elf {self.path}"

    def question(self, platform: Platform) -> Question:
        arguments = {
            "path": self.path,
            "exports": self.exports + self.not_exports,
            "imports": self.not_imports,
            "after": self.after,
            "supplied": self.supplied + platform.driver_libraries,
            "given": platform.driver_symbols,
            "resolves": self.resolves,
        }
        return Question("elf", arguments)

    def judge(self, answer: Answer, platform: Platform) -> list[Comparison]:
        facts = answer.facts
        if "unreadable" in facts:
            return [Comparison(self.path, "an ELF file", facts["unreadable"], False)]
        comparisons = [Comparison(self.path, "an ELF file", "an ELF file", True)]
        for names, table, wanted in (
            (self.exports, "exports", True),
            (self.not_exports, "exports", False),
            (self.not_imports, "imports", False),
        ):
            for name in names:
                found = facts[table][name]
                observed = _some(found) if found["count"] else "absent"
                comparisons.append(
                    Comparison(
                        f"{table} {name}", "present" if wanted else "absent", observed, bool(found["count"]) == wanted
                    )
                )
        for names, wanted in ((self.needs, True), (self.not_needs, False)):
            for name in names:
                named = [each for each in facts["needed"] if fnmatchcase(each, name) or fnmatchcase(each, name + ".*")]
                observed = ", ".join(named) or f"not among {', '.join(facts['needed']) or 'its needs'}"
                comparisons.append(
                    Comparison(f"needs {name}", "named" if wanted else "not named", observed, bool(named) == wanted)
                )
        return comparisons + (_judge_gaps(facts["gaps"]) if self.resolves else [])


def _some(symbols: Facts) -> str:
    more = symbols["count"] - len(symbols["names"][:5])
    return ", ".join(symbols["names"][:5]) + (f" and {more} more" if more else "")


def _judge_gaps(gaps: Facts) -> list[Comparison]:
    missing = [f"{name}, needed by {needer}" for name, needer in (gaps["libraries"] | gaps["versions"]).items()]
    if missing:  # their symbols would be missing too, and say nothing more
        return [Comparison("libraries", "all found", "missing " + "; ".join(missing), False)]
    undefined = gaps["symbols"]["count"]
    observed = f"undefined: {_some(gaps['symbols'])}" if undefined else f"all resolve in {gaps['loaded']} files"
    return [Comparison("symbols", "all resolve", observed, not undefined)]
