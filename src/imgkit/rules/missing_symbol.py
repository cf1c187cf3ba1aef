"""A library that something loads needs a symbol, or a version of symbols, that nothing gives it."""

from collections.abc import Iterator

from imgkit.facts import shared_requests
from imgkit.facts.overview import Overview
from imgkit.guest.probe.read.natives import Natives
from imgkit.rules.abi_mismatch import is_runtimes
from imgkit.rules.missing_library import is_spare
from imgkit.rules.rule import Rule
from imgkit.util.findings import Finding
from imgkit.util.text import some


def judge(image: Overview, natives: Natives) -> Iterator[Finding]:
    for file in (each for each in natives.files if not is_spare(image, each)):
        cure = (
            f"Install the library that {file.package or 'it'} was built against. "
            "`imgkit blame` names the step that changed it."
        )
        loaded = f"; {file.loaded_by} loads it" if file.loaded_by else ""
        if versions := [f"{each.name} in {each.provider}" for each in file.versions if not is_runtimes(each)]:
            yield RULE.fault(
                file.path, f"needs the symbol version {some(versions)}{loaded}", cure, imports=[file.module]
            )
        elif file.symbols and not file.versions:
            yield RULE.fault(file.path, f"undefined symbol: {some(file.symbols)}{loaded}", cure, imports=[file.module])
    for each in natives.bindings:
        evidence = f"binds {some(each.functions)} through ctypes, which {some(each.copies, 2)} does not have"
        cure = f"Install the {each.package or 'binding'} that was released with that library."
        yield RULE.fault(each.source, evidence, cure, packages=filter(None, [each.package]))


RULE = Rule("missing-symbol", judge, shared_requests.native_libraries)
