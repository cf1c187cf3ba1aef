"""A package compiles at run time, and the image lacks the compiler or the headers for that."""

from collections.abc import Iterator

from imgkit.facts import known_packages
from imgkit.facts.known_packages import Compiler
from imgkit.facts.overview import Overview
from imgkit.facts.request import Request, read
from imgkit.guest.probe.read import compilers
from imgkit.guest.probe.read.compilers import Toolchain
from imgkit.rules.rule import Rule
from imgkit.util.findings import Finding
from imgkit.vendors import Platforms


def asks(known: Platforms) -> Request[dict[str, Toolchain]]:
    return Request(read(compilers.gather, known_packages.COMPILERS))


def judge(image: Overview, toolchains: dict[str, Toolchain]) -> Iterator[Finding]:
    installed = image.stack.packages
    for row in known_packages.COMPILES:
        compiler = known_packages.COMPILERS[row.compiler]
        name = next((name for name in row.packages if name in installed), None)
        lacks = _lacks(row.compiler, compiler, toolchains[row.compiler])
        if name and lacks and not any(each in installed for each in row.unless):
            # A server for the CPU has the package, and never calls it.
            servers = [each for each in row.servers if each in installed and "+cpu" not in installed[each]]
            evidence = f"compiles at run time, and the image has {' and '.join(lacks)}"
            evidence += f"; {servers[0]} cannot serve without that" if servers else ""
            evidence += "".join(f", so {by} turns off {what}" for by, what in row.turns_off if by in installed)
            overlooked = toolchains[row.compiler].overlooked
            cure = f"It does not look for {overlooked}. {compiler.cure}" if overlooked else compiler.cure
            finding = RULE.fault if servers else RULE.note
            yield finding(f"{name} {installed[name]}", evidence, cure, packages=[name, *servers])


def _lacks(title: str, compiler: Compiler, found: Toolchain) -> list[str]:
    absent = [f"no {name}" for name in found.absent]
    if found.program:
        return absent
    return [f"no {found.named}, which ${compiler.variable} names" if found.named else f"no {title}", *absent]


RULE = Rule("no-compiler", judge, asks)
