"""A library that something loads is cut short or is no library."""

from collections.abc import Iterator

from imgkit.base.findings import Finding
from imgkit.facts import requests
from imgkit.facts.overview import Overview
from imgkit.guest.probe.read.natives import Natives
from imgkit.rules.rule import Rule


def judge(image: Overview, natives: Natives) -> Iterator[Finding]:
    for file in natives.files:
        if file.damaged:
            yield RULE.fault(file.path, file.damaged, f"Install {file.package or 'it'} again.")


RULE = Rule("damaged-library", judge, requests.native_libraries)
