"""A library that something loads needs a symbol, or a version of symbols, that nothing gives it."""

from collections.abc import Iterator

from imgkit.base.findings import Finding
from imgkit.base.text import some
from imgkit.facts import requests
from imgkit.facts.overview import Overview
from imgkit.guest.probe.read.natives import Natives
from imgkit.rules.rule import Rule


def judge(image: Overview, natives: Natives) -> Iterator[Finding]:
    for file in natives.files:
        cure = (
            f"Install the library that {file.package or 'it'} was built against. "
            "`imgkit blame` names the step that changed it."
        )
        if file.versions:
            yield RULE.fault(file.path, f"needs the symbol version {some(file.versions)}", cure)
        elif file.symbols:
            yield RULE.fault(file.path, f"undefined symbol: {some(file.symbols)}", cure)


RULE = Rule("missing-symbol", judge, requests.native_libraries)
