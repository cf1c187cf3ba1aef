"""A needed library is in the image, where the loader would not look."""

from collections.abc import Iterator

from imgkit.facts import shared_requests
from imgkit.facts.overview import Overview
from imgkit.guest.probe.read.natives import Natives
from imgkit.rules.missing_library import stopping_torch
from imgkit.rules.rule import Rule
from imgkit.util.findings import Finding
from imgkit.util.text import some


def judge(image: Overview, natives: Natives) -> Iterator[Finding]:
    if paths := {each.path for each in {*natives.elsewhere} - {*stopping_torch(image, natives)}}:
        evidence = "off the loader's path, and found only if a package or the entrypoint points there"
        yield RULE.note(some(sorted(paths), 2), evidence, minor=True)


RULE = Rule("off-path-library", judge, shared_requests.native_libraries)
