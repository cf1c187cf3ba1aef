"""The folder that a package is used from has the metadata of two of its versions."""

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
        beside = [each for each in others if dirname(each.folder) == dirname(first.folder)]
        if any(each.version != first.version for each in beside):
            evidence = f"has {some([each.folder for each in (first, *beside)])}, so its version depends on who asks"
            yield RULE.fault(name, evidence, "Remove them all, and install it again.")


RULE = Rule("duplicate-metadata", judge, shared_requests.package_metadata)
