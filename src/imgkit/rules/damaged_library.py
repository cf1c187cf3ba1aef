"""A library that something loads is cut short or is no library."""

from collections.abc import Iterator

from imgkit.facts import shared_requests
from imgkit.facts.overview import Overview
from imgkit.guest.probe.read.natives import Natives
from imgkit.rules.rule import Rule
from imgkit.util.findings import Finding


def judge(image: Overview, natives: Natives) -> Iterator[Finding]:
    for file in natives.files:
        if file.damaged:
            yield RULE.fault(file.path, file.damaged, f"Install {file.package or 'it'} again.")


RULE = Rule("damaged-library", judge, shared_requests.native_libraries)
