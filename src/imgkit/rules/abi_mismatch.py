"""Compiled code is for another Python, for another NumPy, or for a newer C or C++ runtime than the image has."""

import re
from collections import defaultdict
from collections.abc import Iterator

from imgkit.facts import shared_requests
from imgkit.facts.overview import Overview
from imgkit.guest.probe.read.natives import Native, Natives, Version
from imgkit.rules.rule import Rule
from imgkit.util.findings import Finding
from imgkit.util.text import some

_RUNTIMES = re.compile(r"(GLIBC|GLIBCXX|CXXABI|GCC)_")
# A package that carries a copy of another has a way to do without its speed-ups.
_VENDORED = re.compile(r"/_?(vendor(ed)?|third_?party\w*)/")


def is_runtimes(version: Version) -> bool:
    return bool(_RUNTIMES.match(version.name))


def judge(image: Overview, natives: Natives) -> Iterator[Finding]:
    for each in (_pythons, _numpys, _runtimes):
        yield from each(image, natives.files)


def _by_package(files: list[Native]) -> dict[str, list[str]]:
    """One wheel may have a hundred extensions, and all have the same fault."""
    found = defaultdict(list)
    for file in files:
        found[file.package or file.path].append(file.path)
    return found


def _pythons(image: Overview, files: list[Native]) -> Iterator[Finding]:
    tags = {file.path: file.foreign.tag for file in files if file.foreign and not file.foreign.replaced}
    for owner, paths in _by_package([file for file in files if file.path in tags]).items():
        certain = [path for path in paths if not _VENDORED.search(path)]
        shown = certain or paths
        evidence = f"has {some(shown, 2)}, built for {tags[shown[0]]}, which Python {image.stack.python} cannot import"
        finding = RULE.fault if certain else RULE.note
        yield finding(owner, evidence, "Install it again with this image's Python.", files=shown)


def _numpys(image: Overview, files: list[Native]) -> Iterator[Finding]:
    numpy = image.stack.packages.get("numpy", "")
    if re.match(r"[2-9]\.", numpy):
        for owner, paths in _by_package([file for file in files if file.numpy_1]).items():
            evidence = f"has {some(paths, 2)}, compiled against NumPy 1, and the image has NumPy {numpy}"
            cure, modules = (
                "Install a release that is built for NumPy 2, or 'numpy<2'.",
                {f.path: f.module for f in files},
            )
            named = [modules[path] for path in paths]
            yield RULE.fault(owner, evidence, cure, files=paths, imports=named[:3] if all(named) else ())


def _runtimes(image: Overview, files: list[Native]) -> Iterator[Finding]:
    for file in files:
        if absent := list(filter(is_runtimes, file.versions)):
            wanted = max(absent, key=lambda each: (each.name.startswith("GLIBC"), _numbers(each.name)))
            has = f"goes up to {wanted.newest}" if wanted.newest else "does not have it"
            evidence = f"needs {wanted.name}, and {wanted.provider}, found by {wanted.how}, {has}"
            cure = f"Have a newer copy of that library load, or build {file.package or 'it'} on this image's base."
            yield RULE.fault(file.path, evidence, cure, imports=[file.module])


def _numbers(name: str) -> list[int]:
    return [int(each) for each in re.findall(r"\d+", name)]


RULE = Rule("abi-mismatch", judge, shared_requests.native_libraries)
