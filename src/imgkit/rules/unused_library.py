"""A library could not load, and nothing links it. Packages and toolkits are full of optional parts."""

from collections import defaultdict
from collections.abc import Iterator

from imgkit.facts import shared_requests
from imgkit.facts.overview import Overview
from imgkit.guest.probe.read.natives import Natives
from imgkit.rules.missing_library import is_spare
from imgkit.rules.rule import Rule
from imgkit.util.findings import Finding
from imgkit.util.text import some


def judge(image: Overview, natives: Natives) -> Iterator[Finding]:
    absent: dict[str, set[str]] = defaultdict(set)
    for file in natives.files:
        if lacks := file.unused or (file.libraries if is_spare(image, file) else ()):
            absent[file.package or file.path].update(lacks)
    for owner, names in absent.items():
        yield RULE.note(
            owner, f"has a library that nothing links and that would need {some(sorted(names))}", minor=True
        )


RULE = Rule("unused-library", judge, shared_requests.native_libraries)
