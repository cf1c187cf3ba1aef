"""A package hides another version of itself that is later on Python's path."""

from collections.abc import Iterator
from posixpath import dirname

from imgkit.facts import shared_requests
from imgkit.facts.overview import Overview
from imgkit.guest.probe.read.metadata import Metadata
from imgkit.rules.rule import Rule
from imgkit.util.findings import Finding
from imgkit.util.text import some


def judge(image: Overview, metadata: Metadata) -> Iterator[Finding]:
    for name, (first, *others) in metadata.by_name().items():
        hidden = [each.folder for each in others if each.version != first.version]
        if hidden and dirname(first.folder) not in map(dirname, hidden):  # else it is duplicate metadata
            yield RULE.note(name, f"{first.folder} hides {some(hidden)}", minor=True)


RULE = Rule("hidden-package", judge, shared_requests.package_metadata)
