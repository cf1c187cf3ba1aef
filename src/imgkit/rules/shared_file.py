"""Two distributions own one file with different contents. That breaks one of them if it is code."""

import re
from collections import defaultdict
from collections.abc import Iterator

from imgkit.facts import shared_requests
from imgkit.facts.overview import Overview
from imgkit.guest.probe.read.metadata import Metadata
from imgkit.rules.rule import Rule
from imgkit.util.findings import Finding
from imgkit.util.text import some

_CODE = re.compile(r"\.(py|so[.\d]*)$")
# Left in a wheel by mistake, and imported by nothing.
# Words for a build that can do more than the plain one.
_ADDS = re.compile(r"gpu|cuda|rocm|contrib|openvino|migraphx")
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
        if code and not _is_whole_replacement(owners, code, metadata):
            # Packages of one namespace may each bring an __init__.py for it.
            tops = [re.fullmatch(r".*-packages/(\w+)/__init__\.py", path) for path in code]
            modules = [top[1] for top in tops if top and top[1] not in owners.split(" and ")]
            modules = modules if len(modules) == len(code) else []
            yield RULE.fault(
                owners, evidence, "Uninstall all of them, then install the one that you need.", imports=modules
            )
        else:
            yield RULE.note(owners, evidence, minor=True)


def _is_whole_replacement(owners: str, code: list[str], metadata: Metadata) -> bool:
    """One build of a project lies over another, as opencv-python-headless over opencv-python, and nothing is lost."""
    names = sorted(owners.split(" and "), key=len)
    winners = set(names).intersection(*(metadata.on_disk.get(path, ()) for path in code))
    project = re.sub(r"(-(python|headless|contrib|binary|cpu|gpu|cuda\w*|rocm\w*))+$", "", names[0])
    if not winners or not all(name.startswith(project) for name in names):
        return False
    return all(set(_ADDS.findall(name)) <= set(_ADDS.findall(min(winners))) for name in names)


RULE = Rule("shared-file", judge, shared_requests.package_metadata)
