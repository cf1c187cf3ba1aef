"""Two distributions own one file with different contents. That breaks one of them if it is code."""

import re
from collections import defaultdict
from collections.abc import Iterator

from imgkit.base.findings import Finding
from imgkit.base.text import some
from imgkit.facts import requests
from imgkit.facts.overview import Overview
from imgkit.guest.probe.read.metadata import Metadata
from imgkit.rules.rule import Rule

_CODE = re.compile(r"\.(py|so[.\d]*)$")
# Left in a wheel by mistake, and imported by nothing.
_STRAY = re.compile(
    r"-packages/((tests?|docs?|examples?|benchmarks?|scripts)/|(build_\w+|setup|conftest|__init__)\.py)"
)


def judge(image: Overview, metadata: Metadata) -> Iterator[Finding]:
    by_owners = defaultdict(list)
    for path, hashes in metadata.shared.items():
        if len(set(hashes.values())) > 1:
            by_owners[" and ".join(sorted(hashes))].append(path)
    for owners, paths in by_owners.items():
        code = [path for path in paths if _CODE.search(path) and not _STRAY.search(path)]
        evidence = f"own {some(code or paths, 2)} with different contents, so one has overwritten the other"
        if code:
            yield RULE.fault(owners, evidence, "Uninstall all of them, then install the one that you need.")
        else:
            yield RULE.note(owners, evidence)


RULE = Rule("shared-file", judge, requests.package_metadata)
