"""A package runs a program, or opens a system library, that the image lacks."""

from collections.abc import Iterator

from imgkit.facts import known_packages
from imgkit.facts.overview import Overview
from imgkit.facts.request import Request, read
from imgkit.guest.probe.read import outside_python
from imgkit.rules.rule import Rule
from imgkit.util.findings import Finding


def judge(image: Overview, lacks: list[outside_python.Lacks]) -> Iterator[Finding]:
    """It is a fault where the application imports a package that is of no use without it.

    If the image turns a feature off, that may be the one, and the dry run decides.
    """
    imported = {each.module.partition(".")[0] for code in image.start.code for each in code.application.imports}
    may_be_off = any(code.application.has_feature_off for code in image.start.code)
    for each in lacks:
        row, version = known_packages.USES[each.row], image.stack.packages.get(each.package, "")
        verb = "opens" if row.needs.endswith(".so") else "runs"
        where = f"is in {each.elsewhere}, where it does not look" if each.elsewhere else "the image does not have"
        subject, evidence = f"{each.package} {version}", f"{verb} {row.needs}, which {where}"
        if row.module in imported and row.always and (row.at_import or not may_be_off):
            disproof = [row.module] * row.at_import
            yield RULE.fault(subject, evidence, row.cure, packages=[each.package], imports=disproof)
        else:
            # Another package may have brought it along, for a feature that is not used.
            is_unused = bool(image.start.code and row.module) and row.module not in imported
            yield RULE.note(subject, evidence, row.cure, packages=[each.package], minor=is_unused)


RULE = Rule("missing-program", judge, lambda _: Request(read(outside_python.of_packages, known_packages.USES)))
