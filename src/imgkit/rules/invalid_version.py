"""A distribution's version is not PEP 440."""

from collections.abc import Iterator

from packaging.version import InvalidVersion, Version

from imgkit.facts import shared_requests
from imgkit.facts.overview import Overview
from imgkit.guest.probe.read.metadata import Metadata
from imgkit.rules.rule import Rule
from imgkit.util.findings import Finding

_SYSTEMS = "/usr/lib/python3/dist-packages/"


def judge(image: Overview, metadata: Metadata) -> Iterator[Finding]:
    for each in metadata.packages:
        try:
            Version(each.version)
        except InvalidVersion:
            # pip never resolves against the system's own tools.
            finding = RULE.note if each.folder.startswith(_SYSTEMS) else RULE.fault
            evidence = f"{each.folder} says '{each.version}', which pip and version checks refuse"
            yield finding(each.name, evidence, "Give it a PEP 440 version.")


RULE = Rule("invalid-version", judge, shared_requests.package_metadata)
