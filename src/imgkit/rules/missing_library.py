"""A library that something loads needs one that is nowhere in the image, and that no driver brings."""

from collections.abc import Iterator

from imgkit.base.findings import Finding
from imgkit.base.text import some
from imgkit.facts import requests
from imgkit.facts.overview import Overview
from imgkit.guest.probe.read.natives import Natives
from imgkit.rules.rule import Rule


def judge(image: Overview, natives: Natives) -> Iterator[Finding]:
    for file in natives.files:
        if file.libraries:
            evidence = f"needs {some(file.libraries)}, which the image does not have"
            yield RULE.fault(file.path, evidence, f"Install that, or a build of {file.package or 'it'} without it.")


RULE = Rule("missing-library", judge, requests.native_libraries)
